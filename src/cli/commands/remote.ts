import type { Command } from "commander";
import { FarhandError } from "../../base/errors.ts";
import { editRemote, readConfig } from "../../config/config.ts";
import { readCredentials } from "../../config/credentials.ts";
import { absolutePath, farhandPaths, type Paths } from "../../config/paths.ts";
import { setTrust, trustedDirectories } from "../../config/trust.ts";
import { whyUnusable } from "../../platform/access.ts";
import { readText, realDirectory, realPath } from "../../platform/files.ts";
import { accountName } from "../../platform/system.ts";
import { isUnderAny } from "../../policy/paths.ts";
import { describeScope } from "../../present/events.ts";
import { paint } from "../../present/node/paint.ts";
import { MODES, type Mode, SCOPES, type Scope } from "../../protocol/policy.ts";
import { examples } from "../parsing/lazy-command.ts";
import { oneOf } from "../parsing/values.ts";
import { print, printJson, remark } from "../process/output.ts";
import { accessWarnings } from "../service/access.ts";
import { systemd } from "../service/systemd.ts";

interface EnableOptions {
  root?: string[];
  read?: string[];
  scope?: Scope;
  maxMode?: Mode;
  terminal?: boolean;
  auditCopy?: boolean;
}

export function remoteCommand(remote: Command): void {
  remote.description("Say what remote callers may do here");
  remote
    .command("enable")
    .description("Take remote work, and trust the roots")
    .option("--root <dir...>", "where they may work and write; a direct chat starts in the first")
    .option("--read <dir...>", "where else they may read")
    .option("--scope <scope>", "roots: only those; system: the whole machine, with cards", oneOf(SCOPES))
    .option("--max-mode <mode>", `the highest mode: ${MODES.join(", ")}`, oneOf(MODES))
    .option("--terminal", "let its approvers open shells, which no rule or sandbox holds")
    .option("--no-terminal", "let nobody open a shell")
    .option("--audit-copy", "keep a masked copy of the audit log on the hub")
    .option("--no-audit-copy", "add no more to that copy")
    .addHelpText("after", examples("remote enable --root /srv/app --read /var/log"))
    .action(enable);
  remote.command("disable").description("Take no remote work").action(disable);
  remote
    .command("status")
    .description("Show the limits on remote callers")
    .option("--json", "print JSON")
    .action(status);
}

function enable(options: EnableOptions): void {
  const paths = farhandPaths();
  const before = readConfig(paths.config).remote;
  enableRemote(paths, options);
  status({});
  const { roots, read_roots } = readConfig(paths.config).remote;
  const dropped = [...before.roots, ...before.read_roots].filter(
    (old) => ![...roots, ...read_roots].includes(old),
  );
  if (dropped.length > 0) remark(`No longer listed: ${dropped.join(", ")}`, "yellow");
}

/** A list that is given replaces the one in the file; one that is not given stays. */
export function enableRemote(
  paths: Paths,
  { root, read, scope, maxMode, terminal, auditCopy }: EnableOptions,
): void {
  const absolute = (list: string[]) => [...new Set(list.map((path) => absolutePath(path)))];
  const roots = root ? absolute(root) : readConfig(paths.config).remote.roots;
  if (roots.length === 0) throw new FarhandError("invalid", "Name a directory to work in, with --root DIR.");
  const unusable = roots.map(whyUnusable).find(Boolean);
  if (unusable) throw new FarhandError("denied", unusable);
  const real = roots.map(realDirectory);
  editRemote(paths.config, {
    enabled: "true",
    ...(root && { roots }),
    ...(read && { read_roots: absolute(read) }),
    ...(scope && { scope }),
    ...(maxMode && { max_mode: maxMode }),
    ...(terminal !== undefined && { terminal: String(terminal) }),
    ...(auditCopy !== undefined && { audit_copy: String(auditCopy) }),
  });
  for (const directory of real) setTrust(paths, directory, true);
}

function disable(): void {
  editRemote(farhandPaths().config, { enabled: "false" });
  status({});
}

function status({ json }: { json?: boolean }): void {
  const paths = farhandPaths();
  const { remote } = readConfig(paths.config);
  const trusted = trustedDirectories(paths);
  for (const warning of [...accessWarnings(remote), ...ofAnotherAccount(paths)]) remark(warning, "yellow");
  if (json) {
    printJson({ ...remote, trusted });
    return;
  }
  const mark = (root: string) =>
    !remote.require_trust || isUnderAny(realPath(root), trusted) ? root : `${root} (not trusted)`;
  print(`Remote work is ${remote.enabled ? paint("green", "enabled") : paint("yellow", "disabled")}.`);
  print(`  Roots         ${remote.roots.map(mark).join(", ") || "none"}`);
  print(`  Also readable ${remote.read_roots.join(", ") || "none"}`);
  print(`  Scope         ${remote.scope}: ${describeScope(remote.scope)}`);
  print(`  Highest mode  ${remote.max_mode}`);
  print(`  Shells        ${remote.terminal ? ["approvers", ...remote.terminal_users].join(", ") : "nobody"}`);
  print(`  Audit log     ${remote.audit_copy ? "here, with a masked copy on the hub" : "only here"}`);
  print(`  Set in        ${paths.config}`);
}

/** Each account has its own limits, and on a server those that count are the service's. */
function ofAnotherAccount(paths: Paths): string[] {
  const unit = systemd(true);
  const { account = accountName() } = unit.placesIn(readText(unit.file) ?? "");
  if (account === accountName() || readCredentials(paths)?.machine) return [];
  return [
    `These are not the limits of the service, which runs as ${account}. Use "sudo -Hu ${account} farhand remote …".`,
  ];
}
