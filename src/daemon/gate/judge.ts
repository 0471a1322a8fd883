import type { View } from "../../platform/sandbox/bubblewrap.ts";
import { decide } from "../../policy/decide.ts";
import type { Call, Decision, Policy, Situation } from "../../policy/types.ts";
import { holdsSecrets, surveyView } from "./sandbox-view.ts";

export interface Judgement {
  call: Call;
  situation: Situation;
  policy: Policy;
  decision: Decision;
  /** Present if the decision is for a command that could run confined. */
  view?: View;
}

/** `decide()`, and then the look at the disk that a decision on a command can depend on. */
export async function judge(call: Call, situation: Situation, policy: Policy): Promise<Judgement> {
  const decision = decide(call, situation, policy);
  const judged = { call, situation, policy, decision };
  const { run } = decision;
  const command = call.accesses.find((access) => access.kind === "command")?.command;
  if (!run || command === undefined) return judged;
  const again = (found: Situation["found"]) =>
    judge(call, { ...situation, found: { ...situation.found, ...found } }, policy);

  if (run.trees.length > 0 && (await holdsSecrets(run.trees, situation, policy)))
    return again({ secretsInTrees: true });
  const confinement = decision.forApprover ? run.approved : run.confinement;
  if (confinement === "none") return judged;
  const view = await surveyView(command, run, confinement === "roots", situation, policy);
  return view ? { ...judged, view } : again({ unmaskable: true });
}
