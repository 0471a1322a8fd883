import type { Guard } from "../../platform/sandbox/messages.ts";
import { type SandboxRules, sandboxAccess } from "../../policy/decide/sandbox-access.ts";
import type { Disk } from "../../policy/paths.ts";
import { RuleBook } from "../../policy/rule-book.ts";
import type { Permissions, RuleList } from "../../policy/rule-grammar.ts";
import type { Policy } from "../../policy/types.ts";
import { isPublic } from "../machine/disk.ts";

/** A command's sandbox rules as JSON, which is how they reach its supervisor's process. */
interface PackedRules extends Omit<SandboxRules, "policy"> {
  policy: Omit<Policy, "rules" | "disk">;
  permissions: Permissions;
  /** Where the paths that the rules speak of really lead. */
  realPaths: Record<string, string>;
}

export function packRules(given: SandboxRules): PackedRules {
  const { rules, disk, ...policy } = given.policy;
  // Rules on `reads` are left out, since they have been applied to the command as a whole.
  const onPaths = (list: RuleList) => rules.permissions[list].filter(({ subject }) => subject !== "nothing");
  const permissions = {
    ...rules.permissions,
    allow: onPaths("allow"),
    ask: onPaths("ask"),
    deny: onPaths("deny"),
  };
  const packed: PackedRules = { ...given, policy, permissions, realPaths: {} };
  unpack(packed, (path) => {
    packed.realPaths[path] = disk.realPath(path);
    return path;
  });
  return packed;
}

/** The guard that a supervisor asks about each file. Null rules are for the probe, which may read and not write. */
export function guardFor(rules: PackedRules | null): Guard {
  if (rules) return unpack(rules, (path) => rules.realPaths[path] ?? path);
  return { mayList: () => true, mayRead: () => true, mayWrite: () => false, mayReplace: () => false };
}

function unpack({ policy, permissions, ...given }: PackedRules, realPath: Disk["realPath"]): Guard {
  const entered = new Map<string, boolean>();
  const disk: Disk = {
    realPath,
    isPublic: (path) => isPublic(path, entered),
    list: () => undefined,
    canCopy: () => false,
    tameRepository: () => undefined,
  };
  return sandboxAccess({
    ...given,
    policy: { ...policy, disk, rules: new RuleBook(permissions, policy.home, disk) },
  });
}
