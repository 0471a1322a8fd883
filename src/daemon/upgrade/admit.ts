import { dirname } from "node:path";
import { FarhandError } from "../../base/errors.ts";
import { isNewer, VERSION } from "../../base/version.ts";
import { ownInstallation } from "../../config/installation.ts";
import { OWN_BUILD } from "../../platform/build.ts";
import { UPGRADE_COMMAND, type UpgradeOrder } from "../../protocol/upgrade.ts";
import { askedBy } from "../audit/entries.ts";
import type { AuditLog } from "../audit/log.ts";
import { NO_FILES, type Principal, situationOf } from "../auth/principal.ts";
import { admitWork } from "../gate/admission.ts";
import { judge } from "../gate/judge.ts";
import { roomOn, sizeOf } from "../machine/disk.ts";
import type { ThisMachine } from "../machine/machine.ts";

/** A build with its Node, and some to spare. */
const BUILD_BYTES = 200_000_000;

export interface Admitter {
  machine: ThisMachine;
  audit: AuditLog;
  /** An upgrader watches for this daemon's requests. */
  upgradable?: boolean;
}

/** Judges an order as a command that an approver typed, and audits it. Throws unless the machine may and can obey. */
export async function admitUpgrade(
  admitter: Admitter,
  principal: Principal,
  order: UpgradeOrder,
): Promise<void> {
  const { machine, audit } = admitter;
  await machine.probe();
  // Only the machine's ceiling can lower this mode, and in plan mode nothing runs outside the sandbox.
  const place = admitWork(machine, principal, { mode: "edit" }, audit);
  const situation = situationOf(principal, { ...place, ownFiles: NO_FILES });
  const access = { kind: "command", command: UPGRADE_COMMAND, unconfined: true } as const;
  const call = { tool: "execute_command", accesses: [access], typed: true };
  const { decision, source, reason } = (await judge(call, situation, machine.policy())).decision;
  const facts = { ...askedBy(principal), tool: "upgrade", command: UPGRADE_COMMAND, target: order.build };
  const refuse = (kind: "denied" | "unsupported", reason: string, source = "limits") => {
    audit.append({ ...facts, decision: "deny", source, reason });
    throw new FarhandError(kind, reason);
  };
  if (place.mode === "plan")
    refuse(
      "denied",
      `${machine.hostname()} runs no commands, since its remote.max_mode is plan, and so takes no upgrade.`,
    );
  if (decision === "deny") refuse("denied", reason, source);
  if (!principal.approver)
    refuse("denied", `Only an approver of ${machine.hostname()} can upgrade it.`, "gate");
  const obstacle = order.build === OWN_BUILD ? undefined : whyUnable(admitter, order);
  if (obstacle) refuse("unsupported", obstacle);
  audit.append({
    ...facts,
    decision: "allow",
    source,
    reason,
    answer: "typed",
    answered_by: principal.person.name,
  });
}

function whyUnable({ machine, upgradable }: Admitter, { version }: UpgradeOrder): string | undefined {
  const [name, installation, { sessions }] = [machine.hostname(), ownInstallation(), machine.paths];
  const hub = machine.credentials()?.hub;
  const line = `run this there, after which it can be upgraded from here: curl -fsSL ${hub}install.sh | sh`;
  if (isNewer(VERSION, version)) return `${name} runs Farhand ${VERSION}, which is newer than the hub's.`;
  if (!installation)
    return `${name} was not installed by the install line. Upgrade it as you installed it, or ${line}`;
  if (installation.hub !== hub)
    return `${name} takes its builds from ${installation.hub}. To change that, ${line}`;
  if (!upgradable)
    return `The daemon on ${name} was started in a way that can't replace its program. Stop it, and ${line}`;
  const folders = [installation.folder, dirname(sessions)];
  const needed = BUILD_BYTES + sizeOf(sessions);
  const full = folders.find((folder) => roomOn(folder).free < needed);
  return (
    full &&
    `${name} needs ${Math.ceil(needed / 1e6)} MB free in ${full}, for the build and a copy of its chats.`
  );
}
