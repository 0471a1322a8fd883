import { FarhandError } from "../../base/errors.ts";
import { farhandPaths } from "../../config/paths.ts";
import {
  editPermissions,
  parsePermissions,
  permissionsPlace,
  permissionsText,
} from "../../config/permissions.ts";
import {
  type Permissions,
  parseRule,
  RULE_LISTS,
  type Rule,
  type RuleList,
} from "../../policy/rule-grammar.ts";
import { paint } from "../../present/node/paint.ts";
import { auditedEdit } from "../audited-edit.ts";
import { print, printJson, remark } from "../output/terminal.ts";

const GATE_MEANINGS: Record<Permissions["mode"], string> = {
  default: "a call that no rule matches needs an approver",
  strict: "a call that no rule matches is denied",
  bypass: "a call that no rule matches is left to the session's mode",
};

const SELF_MEANINGS: Record<Permissions["self"], string> = {
  rules: "the deny and ask rules bind the agent of the owner and the local user, but not what they type",
  bypass: "the owner and the local user skip the mode above, and the deny and ask rules",
  enforce: "the rules bind the owner and the local user too",
};

export function list({ json }: { json?: boolean }): void {
  const { place, permissions } = current();
  const { mode, self } = permissions;
  const lists = RULE_LISTS.toReversed().map(
    (name) => [name, permissions[name].map(({ text }) => text)] as const,
  );
  if (json) {
    printJson({ mode, self, ...Object.fromEntries(lists) });
    return;
  }
  print(`mode: ${mode}  ${paint("dim", `# ${GATE_MEANINGS[mode]}`)}`);
  print(`self: ${self}  ${paint("dim", `# ${SELF_MEANINGS[self]}`)}`);
  for (const [name, rules] of lists) {
    if (rules.length > 0) print([`${name}:`, ...rules].join("\n  - "));
  }
  remark(`From ${place.path}`);
}

/** A rule that is in another list moves. */
export async function add(to: RuleList, written: string[]): Promise<void> {
  const { place, permissions } = current();
  const rules = written.map((text) => parseRule(text, to));
  const remove = rules.flatMap((rule) => sameAs(rule, permissions));
  await change(place, { remove, add: { list: to, rules: [...new Set(rules.map(({ text }) => text))] } });
  for (const rule of rules) {
    const from = RULE_LISTS.find(
      (name) => name !== to && permissions[name].some((known) => isSame(known, rule)),
    );
    print(from ? `Moved ${rule.text} from ${from} to ${to}.` : `Added ${rule.text} to ${to}.`);
  }
  // Rules on calls to other machines bind everyone.
  const skipped = rules.some(({ subject }) => subject !== "host" && subject !== "operation");
  if (to !== "allow" && skipped && permissions.self === "bypass")
    warnOfSelf(permissions, place.shared, `${to} rules`);
}

export async function remove(written: string[]): Promise<void> {
  const { place, permissions } = current();
  const found = written.flatMap((text) => {
    const same = sameAs(parseRule(text, "allow"), permissions);
    if (same.length > 0) return same;
    throw new FarhandError("not_found", `There is no rule ${text}. "farhand permissions list" shows them.`);
  });
  await change(place, { remove: found });
  for (const text of new Set(found)) print(`Removed ${text}.`);
}

export async function setMode(mode: Permissions["mode"] | undefined): Promise<void> {
  const { place, permissions } = current();
  if (mode) await change(place, { set: { mode } });
  print(mode ? `The mode is ${mode}: ${GATE_MEANINGS[mode]}.` : permissions.mode);
  if (mode === "strict") warnOfSelf(permissions, place.shared, "this");
}

export async function setSelf(self: Permissions["self"] | undefined): Promise<void> {
  const { place, permissions } = current();
  if (self) await change(place, { set: { self } });
  print(self ? `Now ${SELF_MEANINGS[self]}.` : permissions.self);
}

function change(...edit: Parameters<typeof editPermissions>): Promise<void> {
  return auditedEdit(farhandPaths(), () => editPermissions(...edit));
}

function current() {
  const place = permissionsPlace(farhandPaths());
  return { place, permissions: parsePermissions(place.path, permissionsText(place)) };
}

function warnOfSelf({ self }: Permissions, shared: boolean, what: string): void {
  if (self === "enforce") return;
  const who = shared ? "Sessions that you start on this machine skip" : "Your own account skips";
  remark(
    `${who} ${what}. To bind it too, set "self: enforce" with "farhand permissions self enforce".`,
    "yellow",
  );
}

/** How the file writes a rule, wherever it has it. */
function sameAs(rule: Rule, permissions: Permissions): string[] {
  return RULE_LISTS.flatMap((name) =>
    permissions[name].flatMap((known) => (isSame(known, rule) ? known.text : [])),
  );
}

function isSame(a: Rule, b: Rule): boolean {
  return a.subject === b.subject && a.tool === b.tool && a.pattern === b.pattern;
}
