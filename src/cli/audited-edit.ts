import { untilAborted } from "../base/async.ts";
import { messageOf } from "../base/errors.ts";
import { machineMasker } from "../config/mask-key.ts";
import type { Paths } from "../config/paths.ts";
import { AuditLog } from "../daemon/audit/log.ts";
import { RuleChanges } from "../daemon/audit/rule-changes.ts";
import { tryLock } from "../platform/sqlite.ts";
import { accountName } from "../platform/system.ts";
import { openRunningDaemon, THIS_MACHINE } from "./local-daemon.ts";
import { remark } from "./output/terminal.ts";

const ANSWER_MS = 5_000;

interface Recorder {
  editing(now: boolean): unknown;
  close(): void;
}

/**
 * Changes the rules, and has the audit log say by whom. A rule must be possible to add whatever state the daemon is in,
 * so if that fails the change is still made, and the daemon records it when it next reads the file.
 */
export async function auditedEdit(paths: Paths, edit: () => void): Promise<void> {
  let recorder: Recorder | undefined;
  const tell = async (editing: boolean) => {
    recorder ??= await openRecorder(paths);
    await recorder.editing(editing);
  };
  try {
    const failure = await tell(true).catch((error) => error);
    edit();
    const problem = failure ?? (await tell(false).catch((error) => error));
    if (problem) remark(`The change is not in the audit log yet: ${messageOf(problem)}`, "yellow");
  } finally {
    recorder?.close();
  }
}

/** The log has one writer: the daemon if it runs, and otherwise whoever holds its lock. */
async function openRecorder(paths: Paths): Promise<Recorder> {
  const lock = tryLock(paths.lock);
  if (lock) {
    const changes = new RuleChanges(paths, new AuditLog(paths.audit, machineMasker(paths)));
    return { editing: (now) => changes.setEditor(now ? accountName() : undefined), close: lock.release };
  }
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
