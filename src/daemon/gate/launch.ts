import type { Launch } from "../../agent/tool.ts";
import { SYSTEM_FOLDERS } from "../../platform/sandbox/sandbox.ts";
import type { Policy, Situation } from "../../policy/types.ts";
import type { CardEnd } from "../../protocol/cards.ts";
import type { ThisMachine } from "../machine.ts";
import type { Judgement } from "./judge.ts";
import { packRules } from "./sandbox-rules.ts";

/** Software that is installed beside the system's own. */
const ADDED_SOFTWARE = ["/opt", "/snap", "/nix/store"];

/** How a command that has passed the gate is started. `consent` is the answer that let it through, if it needed one. */
export function launchFor(judged: Judgement, consent?: CardEnd): Launch | undefined {
  const { situation, policy } = judged;
  const { run } = judged.decision;
  if (!run) return undefined;
  const confinement = consent?.approver ? run.approved : run.confinement;
  const readOnly = run.readOnly || confinement === "read-only";
  if (confinement === "none") {
    // Whoever vouched for `df` meant the system's, not one that the agent has put on the PATH.
    const hasAllRights = consent?.approver || (situation.role === "local" && situation.mode === "auto");
    return {
      confinement,
      readOnly,
      excludedRoots: hasAllRights ? [] : [situation.directory, ...policy.remote.roots],
    };
  }
  const working = confinement === "roots" && !run.narrow;
  const rules = packRules({
    situation,
    policy,
    systemFolders: SYSTEM_FOLDERS,
    files: run.files,
    approved: consent?.approver === true,
    writesInRoots: working,
  });
  const sandbox = { working, rules, programFolders: programFolders(situation, policy) };
  return { confinement, readOnly, excludedRoots: [], sandbox };
}

/** Gets the sandbox ready while the model thinks, so that the turn's first command need not wait for it. */
export function prepareSandbox({ sandbox }: ThisMachine, situation: Situation, policy: Policy): void {
  const unused = policy.sandbox !== "working" || (situation.role === "local" && situation.mode === "auto");
  if (typeof sandbox !== "string" && !unused) sandbox.prepare(programFolders(situation, policy));
}

/** A program can show its own content, so it must lie where its caller may read. */
function programFolders({ role }: Situation, { remote }: Policy): string[] {
  if (role === "local") return ["/"];
  return [
    ...SYSTEM_FOLDERS,
    ...(remote.scope === "system" ? ADDED_SOFTWARE : []),
    ...remote.roots,
    ...remote.readRoots,
  ];
}
