import { pathFloor } from "../floor.ts";
import { effectiveMode, isBeyondRoots, pathRefusal } from "../limits.ts";
import type { PathAccess } from "../paths.ts";
import { isUnder, isUnderAny, lastSegment } from "../paths.ts";
import type { Rule, RuleList } from "../rule-grammar.ts";
import { sensitivityOf } from "../sensitive-paths.ts";
import type { Policy, Situation, Verdict } from "../types.ts";
import { byMode, pathColumn } from "./mode-table.ts";
import { allowedBy, gate, isBound, restriction, strictest } from "./steps.ts";

const OWN_OUTPUT: Verdict = { decision: "allow", source: "mode", reason: "It is this session's own output." };

/** `vouched`: a rule allows the command that reads this file, so the file needs no rule of its own. */
export function decidePath(
  tool: string,
  access: PathAccess,
  situation: Situation,
  policy: Policy,
  vouched = false,
): Verdict {
  const { role, directory, ownFiles } = situation;
  if (access.kind === "read" && isUnder(access.path, ownFiles)) return OWN_OUTPUT;
  const closed = pathFloor(access, policy);
  if (closed) return closed;
  const beyond = isBeyondRoots(access, role, policy);
  if (beyond && policy.remote.scope === "roots")
    return { decision: "deny", source: "limits", reason: pathRefusal(access, policy) };

  const sensitive = sensitivityOf(access, policy);
  const mode = byMode(pathColumn(access, sensitive, directory), effectiveMode(situation.mode, role, policy));
  if (mode.decision === "deny") return mode;
  const matching = (list: RuleList) => policy.rules.onPath(list, tool, access, directory);
  const restricted = isBound(situation, policy) && restriction((list) => matching(list)[0], policy);
  if (restricted) return restricted;

  const allowing = matching("allow");
  const outside = beyond ? outsideRoots(access, allowing, policy) : undefined;
  const unmatched = gate(situation, policy);
  if (outside) return strictest(outside, unmatched);
  const spelt = mode.decision === "ask" ? sensitive?.name : undefined;
  const rule = allowing.find(({ pattern }) => !spelt || pattern?.includes(spelt));
  if (rule) return allowedBy(rule);
  if (allowing.length === 0 && !vouched) return strictest(mode, unmatched);
  // A broad rule doesn't reach a sensitive path, and whom the gate holds back can't wave themselves through.
  return unmatched && mode.decision === "ask" ? { ...mode, forApprover: true } : mode;
}

/** Short of auto mode, a write that /undo could not take back needs a card, unless an allow rule spells out the file's name. */
export function unlessUndoable(
  tool: string,
  access: PathAccess,
  { mode, role, directory }: Situation,
  policy: Policy,
): Verdict | undefined {
  const { kind, path } = access;
  if (kind === "read" || effectiveMode(mode, role, policy) === "auto" || policy.disk.canCopy(path))
    return undefined;
  const rules = policy.rules.onPath("allow", tool, access, directory);
  if (rules.some(({ pattern = "" }) => lastSegment(pattern) === lastSegment(path))) return undefined;
  const reason = `${path} is over 10 MB or can't be read, so /undo could not restore it. Changing it needs approval.`;
  return { decision: "ask", source: "mode", reason };
}

/** Under `scope: system`, the card that a path outside the roots needs. Only a rule that says where it is spares it. */
function outsideRoots(
  { kind, path, names }: PathAccess,
  allowing: Rule[],
  policy: Policy,
): Verdict | undefined {
  const inHome = isUnderAny(path, policy.homes);
  if (kind === "read" && (names || (!inHome && policy.disk.isPublic(path)))) return undefined;
  if (allowing.some(({ pattern }) => /^(~|\/[^*?[{])/.test(pattern ?? ""))) return undefined;
  const why =
    kind === "write" ? "changing it" : inHome ? "in a home, so reading it" : "private, so reading it";
  const reason = `${path} is outside the roots${kind === "write" ? ", so" : " and"} ${why} needs an approver.`;
  return { decision: "ask", source: "limits", reason, forApprover: true };
}

/** What a call was let through with. */
export interface Passed {
  /** The files that it names, each of which has passed the gate. */
  files: readonly PathAccess[];
  /** An approver allowed it. */
  approved: boolean;
  /** What it comes upon needs no allow rule of its own. */
  vouched: boolean;
}

/** Whether a tool or a command may open a file that it came upon, which nobody has named or been asked about. */
export function mayComeUpon(
  tool: string,
  access: PathAccess,
  { files, approved, vouched }: Passed,
  situation: Situation,
  policy: Policy,
): boolean {
  const same = ({ kind, path, names }: PathAccess) =>
    kind === access.kind && path === access.path && (access.names || !names);
  if (files.some(same)) return true;
  // An approval to search a private directory covers what is merely private in it, but no secret and nothing denied.
  const covers = (tree: PathAccess) =>
    approved && tree.kind === "read" && isUnder(access.path, tree.path) && outsideRoots(tree, [], policy);
  const remote = {
    ...policy.remote,
    readRoots: [...policy.remote.readRoots, ...files.filter(covers).map(({ path }) => path)],
  };
  return decidePath(tool, access, situation, { ...policy, remote }, vouched).decision === "allow";
}
