import { messageOf } from "../../base/errors.ts";
import type { Log } from "../../platform/log.ts";
import { OUTCOMES, type Outcome } from "../../protocol/audit.ts";
import { type CommandNote, wasCutShort } from "../processes/commands.ts";
import type { KeptProcess } from "../processes/process.ts";
import { askedBy } from "./entries.ts";
import type { AuditLog } from "./log.ts";

/**
 * Puts a command's end into the audit log. The keeper's note says that this is still to do, so a command that outlives
 * its daemon has its end recorded by the next.
 */
export async function recordEnd(kept: KeptProcess, audit: AuditLog, log: Log): Promise<void> {
  const process = kept as KeptProcess<CommandNote>;
  const { audited, person, session } = process.note;
  if (!audited) return;
  await process.changes.until(() => process.hasExited);
  const outcome = outcomeOf(process);
  try {
    audit.append({
      ...askedBy({ person, ...audited }, session),
      call: audited.call,
      tool: "execute_command",
      decision: "end",
      source: "process",
      reason: OUTCOMES[outcome],
      outcome,
      exit_code: outcome === "sandboxed" ? undefined : process.exitCode,
    });
    process.annotate({ audited: undefined });
  } catch (error) {
    log.warn(
      `The end of a command is missing from the audit log: ${messageOf(Object(error).cause ?? error)}`,
    );
  }
}

function outcomeOf(process: KeptProcess): Outcome {
  const { exit, expired, failure, pid } = process.state;
  if (failure !== undefined && !pid) return "not_started";
  if (!exit) return "unknown";
  if (wasCutShort(process)) return "sandboxed";
  if (expired) return "timed_out";
  return exit.signal ? "killed" : "exited";
}
