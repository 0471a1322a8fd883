import { untilAborted } from "../../base/async.ts";
import { FarhandError, messageOf } from "../../base/errors.ts";
import { farhandPaths, type Paths } from "../../config/paths.ts";
import type { editPermissions } from "../../config/permissions.ts";
import { accountName } from "../../platform/system.ts";
import {
  FILE_LISTS,
  type FileList,
  type Permissions,
  parseRule,
  RULE_LISTS,
  type Rule,
} from "../../policy/rule-grammar.ts";
import { paint } from "../../present/node/paint.ts";
import { examples, type LazyCommand } from "../parsing/lazy-command.ts";
import { oneOf } from "../parsing/values.ts";
import { print, printJson, remark } from "../process/output.ts";

const ANSWER_MS = 5_000;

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

export function permissionsCommand(permissions: LazyCommand): void {
  permissions
    .description("Manage this machine's rules, and read its audit log")
    .addHelpText(
      "after",
      examples(
        "permissions allow 'execute_command(systemctl reload nginx)'",
        "permissions check execute_command 'rm -r build' --as other",
        "permissions audit --since 2h --decision deny",
      ),
    );
  permissions.command("list").description("Show the rules").option("--json", "print JSON").action(list);
  const purposes = { allow: "spare everyone the card", ask: "ask for an approver", deny: "refuse a call" };
  for (const to of ["allow", "ask", "deny"] as const) {
    const adding = permissions
      .command(`${to} <rules...>`)
      .description(`Add rules that ${purposes[to]}, each as tool or tool(pattern)`)
      .action((rules, { unattended }) => add(unattended ? "unattended" : to, rules));
    if (to === "allow")
      adding.option("--unattended", "allow it to schedules and triggers, and to nobody else");
  }
  permissions.command("remove <rules...>").description("Remove rules").action(remove);
  permissions
    .command("mode")
    .description("Show or set what becomes of a call that no rule matches")
    .argument("[mode]", "default (ask), strict (deny) or bypass", oneOf(["default", "strict", "bypass"]))
    .action(setMode);
  permissions
    .command("self")
    .description("Show or set whether the rules bind the owner and the local user")
    .argument("[self]", "rules, bypass or enforce", oneOf(["rules", "bypass", "enforce"]))
    .action(setSelf);
  permissions
    .lazy("check", () => import("./permissions/check.ts"))
    .lazy("audit", () => import("./permissions/audit.ts"));
}

async function list({ json }: { json?: boolean }): Promise<void> {
  const { place, permissions } = await current();
  const { mode, self } = permissions;
  const lists = FILE_LISTS.toReversed().map(
    (name) => [name, permissions[name].map(({ text }) => text)] as const,
  );
  if (json) return printJson({ mode, self, ...Object.fromEntries(lists) });
  print(`mode: ${mode}  ${paint("dim", `# ${GATE_MEANINGS[mode]}`)}`);
  print(`self: ${self}  ${paint("dim", `# ${SELF_MEANINGS[self]}`)}`);
  for (const [name, rules] of lists) {
    if (rules.length > 0) print([`${name}:`, ...rules].join("\n  - "));
  }
  remark(`From ${place.path}`);
}

/** Adds rules to a list, moving any that is in another. The rules of unattended work stand apart from the rest. */
async function add(to: FileList, written: string[]): Promise<void> {
  const { place, permissions } = await current();
  const lists: readonly FileList[] = to === "unattended" ? [to] : RULE_LISTS;
  const rules = written.map((text) => parseRule(text, to === "unattended" ? "allow" : to));
  const remove = { lists, rules: rules.flatMap((rule) => spellingsOf(rule, permissions)) };
  await change(place, { remove, add: { list: to, rules: [...new Set(rules.map(({ text }) => text))] } });
  for (const rule of rules) {
    const from = lists.find((name) => name !== to && permissions[name].some((known) => isSame(known, rule)));
    print(from ? `Moved ${rule.text} from ${from} to ${to}.` : `Added ${rule.text} to ${to}.`);
  }
  // Rules on calls to other machines bind everyone.
  const skipped = rules.some(({ subject }) => subject !== "host" && subject !== "operation");
  if ((to === "ask" || to === "deny") && skipped && permissions.self === "bypass")
    warnOfSelf(permissions, place.shared, `${to} rules`);
}

async function remove(written: string[]): Promise<void> {
  const { place, permissions } = await current();
  const found = written.flatMap((text) => {
    const same = spellingsOf(parseRule(text, "allow"), permissions);
    if (same.length > 0) return same;
    throw new FarhandError("not_found", `There is no rule ${text}. "farhand permissions list" shows them.`);
  });
  await change(place, { remove: { lists: FILE_LISTS, rules: found } });
  for (const text of new Set(found)) print(`Removed ${text}.`);
}

async function setMode(mode: Permissions["mode"] | undefined): Promise<void> {
  const { place, permissions } = await current();
  if (mode) await change(place, { set: { mode } });
  print(mode ? `The mode is ${mode}: ${GATE_MEANINGS[mode]}.` : permissions.mode);
  if (mode === "strict") warnOfSelf(permissions, place.shared, "this");
}

async function setSelf(self: Permissions["self"] | undefined): Promise<void> {
  const { place, permissions } = await current();
  if (self) await change(place, { set: { self } });
  print(self ? `Now ${SELF_MEANINGS[self]}.` : permissions.self);
}

async function current() {
  const { parsePermissions, permissionsPlace, permissionsText } = await import("../../config/permissions.ts");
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

/** The file's spellings of a rule, from every list that has it. */
function spellingsOf(rule: Rule, permissions: Permissions): string[] {
  return FILE_LISTS.flatMap((name) =>
    permissions[name].flatMap((known) => (isSame(known, rule) ? known.text : [])),
  );
}

function isSame(a: Rule, b: Rule): boolean {
  return a.subject === b.subject && a.tool === b.tool && a.pattern === b.pattern;
}

/**
 * Changes the rules, and has the audit log say by whom. A rule must be possible to add whatever state the daemon is in,
 * so if that fails the change is still made, and the daemon records it when it next reads the file.
 */
async function change(...edit: Parameters<typeof editPermissions>): Promise<void> {
  const { editPermissions } = await import("../../config/permissions.ts");
  let recorder: Recorder | undefined;
  const tell = async (editing: boolean) => {
    recorder ??= await openRecorder(farhandPaths());
    await recorder.editing(editing);
  };
  try {
    const failure = await tell(true).catch((error) => error);
    editPermissions(...edit);
    const problem = failure ?? (await tell(false).catch((error) => error));
    if (problem) remark(`The change is not in the audit log yet: ${messageOf(problem)}`, "yellow");
  } finally {
    recorder?.close();
  }
}

interface Recorder {
  editing(now: boolean): unknown;
  close(): void;
}

/** The audit log has one writer: the daemon if it runs, and otherwise whoever holds its lock. */
async function openRecorder(paths: Paths): Promise<Recorder> {
  const { tryLock } = await import("../../platform/sqlite.ts");
  const lock = tryLock(paths.lock);
  if (lock) {
    const { machineMasker } = await import("../../config/mask-key.ts");
    const { AuditLog } = await import("../../daemon/audit/log.ts");
    const { RuleChanges } = await import("../../daemon/audit/rule-changes.ts");
    const changes = new RuleChanges(paths, new AuditLog(paths.audit, machineMasker(paths)));
    return { editing: (now) => changes.setEditor(now ? accountName() : undefined), close: lock.release };
  }
  const { openRunningDaemon, THIS_MACHINE } = await import("../connections/daemon.ts");
  const daemon = await openRunningDaemon(paths);
  return {
    editing: (editing) =>
      untilAborted(
        daemon.call("audit.editing", { machine: THIS_MACHINE, editing }),
        AbortSignal.timeout(ANSWER_MS),
      ),
    close: () => daemon.close(),
  };
}
