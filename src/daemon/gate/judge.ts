import { type Dirent, readdirSync } from "node:fs";
import { setImmediate as nextPass } from "node:timers/promises";
import { decide } from "../../policy/decide/decide.ts";
import { mayComeUpon } from "../../policy/decide/path.ts";
import type { Call, Decision, Policy, Run, Situation } from "../../policy/types.ts";

const MAX_ENTRIES = 250_000;
const ENTRIES_PER_PASS = 4_000;

export interface Judgement {
  call: Call;
  situation: Situation;
  policy: Policy;
  decision: Decision;
}

/** `decide()`, and then the look at the disk that a search of a tree needs where there is no sandbox. */
export async function judge(call: Call, situation: Situation, policy: Policy): Promise<Judgement> {
  const decision = decide(call, situation, policy);
  const tried = call.accesses.find((access) => access.kind === "command")?.attempt?.action;
  // A denial is read below the command's own result, which says this already.
  if (tried && decision.decision !== "deny")
    decision.reason = `It was stopped when it tried to ${tried}. ${decision.reason}`;
  const { run } = decision;
  const unsafe =
    run &&
    run.trees.length > 0 &&
    (await holdsSecrets(run, decision.forApprover === true, situation, policy));
  return unsafe
    ? judge(call, { ...situation, secretsInTrees: true }, policy)
    : { call, situation, policy, decision };
}

/** Whether the trees hold anything that the caller may not read without asking, or too much to tell. */
async function holdsSecrets(
  { trees, files }: Run,
  approved: boolean,
  situation: Situation,
  policy: Policy,
): Promise<boolean> {
  const given = { files, approved, vouched: false };
  const waiting = [...trees];
  let seen = 0;
  for (let directory = waiting.pop(); directory !== undefined; directory = waiting.pop()) {
    for (const entry of entriesOf(directory).filter((found) => !found.isSymbolicLink())) {
      const path = `${directory === "/" ? "" : directory}/${entry.name}`;
      if (!mayComeUpon("execute_command", { kind: "read", path, named: path }, given, situation, policy))
        return true;
      // A name that isn't UTF-8 can't be given back to the system, so what is under it can't be checked.
      if (++seen > MAX_ENTRIES || (entry.isDirectory() && entry.name.includes("\uFFFD"))) return true;
      if (entry.isDirectory()) waiting.push(path);
      if (seen % ENTRIES_PER_PASS === 0) await nextPass();
    }
  }
  return false;
}

function entriesOf(directory: string): Dirent[] {
  try {
    return readdirSync(directory, { withFileTypes: true });
  } catch {
    // It is a file, or the command can't list it either.
    return [];
  }
}
