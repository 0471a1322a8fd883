import { type Dirent, readdirSync } from "node:fs";
import { setImmediate as nextPass } from "node:timers/promises";
import { FarhandError } from "../../base/errors.ts";
import { absolutePath } from "../../config/paths.ts";
import { realPath } from "../../platform/files.ts";
import { decide } from "../../policy/decide/decide.ts";
import { mayOpenUnnamed } from "../../policy/decide/path.ts";
import { underUnattendedRules, withoutCard } from "../../policy/decide/unattended.ts";
import type { PathAccess } from "../../policy/paths.ts";
import type { Access, Call, Decision, Policy, Run, Situation } from "../../policy/types.ts";
import type { Effect } from "../../protocol/policy.ts";
import { Repositories } from "./repositories.ts";

const MAX_ENTRIES = 250_000;
const ENTRIES_PER_PASS = 4_000;

interface Question {
  call: Call;
  situation: Situation;
  policy: Policy;
}

export type Judgement = Question & { decision: Decision };

/** Judges a call under a situation and a policy that won't change. */
export function judge(call: Call, situation: Situation, policy: Policy): Promise<Judgement> {
  return judgeAfresh(() => ({ call, situation, policy }));
}

/** Judges a call. `ask` is called again for each new decision, as things then stand. */
export async function judgeAfresh<Asked extends Question>(ask: () => Asked): Promise<Asked & Judgement> {
  const first = ask();
  if (!first.situation.unattended) return decideAfresh(ask, first);
  const call = { ...first.call, typed: false };
  const ruled = await decideAfresh(() => ({
    ...first,
    call,
    ...underUnattendedRules(first.situation, first.policy),
  }));
  if (ruled.decision.decision === "allow") return ruled;
  const looking = await decideAfresh(() => ({
    ...first,
    call,
    situation: { ...first.situation, mode: "plan" },
  }));
  return { ...looking, decision: withoutCard(looking.decision, call, first.situation, first.policy) };
}

/**
 * Runs `decide()`, and finds the facts that it can't wait for: whether a git repository is tame, and whether a tree that
 * a command would search unconfined holds secrets.
 */
async function decideAfresh<Asked extends Question>(
  ask: () => Asked,
  first = ask(),
): Promise<Asked & Judgement> {
  const repositories = new Repositories();
  const tameRepository = (directory: string) => repositories.tameTop(directory);
  for (let asked = first, secretsInTrees = false; ; asked = ask()) {
    const { call, policy } = asked;
    const situation = { ...asked.situation, secretsInTrees };
    const decision = decide(call, situation, { ...policy, disk: { ...policy.disk, tameRepository } });
    const { run, forApprover = false } = decision;
    if (repositories.hasNew) await repositories.parseNew();
    else if (run?.trees.length && (await holdsSecrets(run, forApprover, situation, policy)))
      secretsInTrees = true;
    else return { ...asked, situation, decision: withAttempt(decision, call) };
  }
}

/** An effect with its path, if it has one, found on the disk. */
export function locateEffect(effect: Effect, directory: string): Access {
  return "path" in effect ? { ...effect, ...locatePath(effect.kind, effect.path, directory) } : effect;
}

export function locatePath(kind: PathAccess["kind"], path: string, directory: string): PathAccess {
  if (path.includes("\0")) throw new FarhandError("invalid", "A path can't hold a NUL.");
  const named = absolutePath(path, directory);
  return { kind, named, path: realPath(named) };
}

/** Says what the sandbox stopped. A denial needs no such preface, since it is shown under the command's own result. */
function withAttempt(decision: Decision, call: Call): Decision {
  const tried = call.accesses.find((access) => access.kind === "command")?.attempt?.action;
  if (!tried || decision.decision === "deny") return decision;
  return { ...decision, reason: `It was stopped when it tried to ${tried}. ${decision.reason}` };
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
      if (!mayOpenUnnamed("execute_command", { kind: "read", path, named: path }, given, situation, policy))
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
