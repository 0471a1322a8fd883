import { pathFloor } from "../floor.ts";
import { effectiveMode, isBeyondRoots, pathRefusal } from "../limits.ts";
import { isUnder, isUnderAny, lastSegment, type PathAccess } from "../paths.ts";
import type { Rule, RuleList } from "../rule-grammar.ts";
import { sensitivityOf } from "../sensitive-paths.ts";
import type { Policy, Situation, Verdict } from "../types.ts";
import {
  allowedBy,
  byMode,
  deniedByLimits,
  pathColumn,
  restrictionOn,
  strictest,
  unmatchedVerdict,
} from "./verdicts.ts";

const OWN_OUTPUT: Verdict = { decision: "allow", source: "mode", reason: "It is this session's own output." };

/** Judges a file that a call names: by its path, and by whether /undo could take a write back. */
export function decideFile(
  tool: string,
  access: PathAccess,
  situation: Situation,
  policy: Policy,
  vouched = false,
): Verdict {
  const byPath = decidePath(tool, access, situation, policy, vouched);
  return strictest(byPath, undoRestriction(tool, access, situation, policy));
}

/** Judges a file by its path. `vouched`: a rule allows the command that reads it, so the file needs no rule of its own. */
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
  if (beyond && policy.remote.scope === "roots") return deniedByLimits(pathRefusal(access, policy));

  const sensitive = sensitivityOf(access, policy);
  const mode = byMode(pathColumn(access, sensitive, directory), effectiveMode(situation.mode, role, policy));
  if (mode.decision === "deny") return mode;
  const matching = (list: RuleList) => policy.rules.onPath(list, tool, access, directory);
  const restricted = restrictionOn(situation, (list) => matching(list)[0], policy);
  if (restricted) return restricted;

  const allowing = matching("allow");
  const opening = allowing.filter((rule) => opensPrivateFiles(rule, situation, policy));
  const outside = beyond ? outsideRoots(access, opening, policy) : undefined;
  const unmatched = unmatchedVerdict(situation, policy);
  if (outside) return strictest(outside, unmatched);
  const spelt = mode.decision === "ask" ? sensitive?.name : undefined;
  const rule = (mode.decision === "ask" ? opening : allowing).find(
    ({ pattern }) => !spelt || pattern?.includes(spelt),
  );
  if (rule) return allowedBy(rule);
  if (allowing.length === 0 && !vouched) return strictest(mode, unmatched);
  // A broad allow rule doesn't cover a sensitive path. A caller who needs an approver elsewhere needs one here too.
  return unmatched && mode.decision === "ask" ? { ...mode, forApprover: true } : mode;
}

/** For unattended work, an ordinary allow rule spares only the refusal of what no rule matches. */
function opensPrivateFiles({ text }: Rule, { unattended }: Situation, { rules }: Policy): boolean {
  return !unattended || rules.permissions.unattended.some((own) => own.text === text);
}

/** Short of auto mode, a write that /undo could not take back needs a card, unless an allow rule spells out the file's name. */
function undoRestriction(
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

/** The card that a path outside the roots needs under `scope: system`. Only an allow rule on a fixed folder spares it. */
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

/** What the gate granted when it admitted a call. */
export interface Admission {
  /** The files that it names, each of which has passed the gate. */
  files: readonly PathAccess[];
  /** An approver allowed it. */
  approved: boolean;
  /** The other files that it opens need no allow rule of their own. */
  vouched: boolean;
}

/** Whether a tool or a command may open a file that the call didn't name, and that nobody was asked about. */
export function mayOpenUnnamed(
  tool: string,
  access: PathAccess,
  { files, approved, vouched }: Admission,
  situation: Situation,
  policy: Policy,
): boolean {
  const same = ({ kind, path, names }: PathAccess) =>
    kind === access.kind && path === access.path && (access.names || !names);
  if (files.some(same)) return true;
  // An approval to search a private directory covers its private files, but no secret and nothing denied.
  const covers = (tree: PathAccess) =>
    approved && tree.kind === "read" && isUnder(access.path, tree.path) && outsideRoots(tree, [], policy);
  const remote = {
    ...policy.remote,
    readRoots: [...policy.remote.readRoots, ...files.filter(covers).map(({ path }) => path)],
  };
  return decidePath(tool, access, situation, { ...policy, remote }, vouched).decision === "allow";
}
