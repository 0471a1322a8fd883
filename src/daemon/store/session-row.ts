import { machineOf } from "../../base/ids.ts";
import type { SessionEvent, SessionKind } from "../../protocol/events.ts";
import { isFollowUp, titleAfter } from "../../protocol/messages.ts";
import { addUsage, type Effort } from "../../protocol/model.ts";
import type { Mode } from "../../protocol/policy.ts";
import type { SessionSummary } from "../../protocol/records.ts";

/** What is known of a session without reading its log. It changes only in the transaction that appends. */
export interface SessionRow {
  id: string;
  /** The id of the workspace that it was started through. Null: it is a terminal session. */
  workspace: string | null;
  /** The machine that began it with an onward call. */
  via: string | null;
  /** For a terminal session, the machine's enrolment when it was last written in or published. Null: it had none. */
  enrolment: string | null;
  author: string;
  kind: SessionKind;
  directory: string;
  mode: Mode;
  /** Null: the machine's own choice. */
  model: string | null;
  /** Null: the provider's own. */
  effort: Effort | null;
  title: string;
  /** The `seq` of its last event. */
  head: number;
  /** Where the open turn starts. Null: there is none. */
  turn_seq: number | null;
  queued: number;
  /** The usage of all its model calls, as JSON. */
  usage: string;
  /** 1: it is this machine's part of a fan-out, and nobody has written in it since. */
  fan_out: number;
  deleted: number;
  created: number;
  updated: number;
}

/**
 * Whether a session is a chat, and not the single command of a `connect exec`.
 * Only chats are listed, counted against the limit, mirrored, scrubbed and synced at every event.
 */
export function isChat({ kind }: { kind: SessionKind }): boolean {
  return kind !== "exec";
}

/** `isChat`, in SQL. */
export const IS_CHAT = "kind != 'exec'";

export function afterEvent(row: SessionRow, event: SessionEvent): SessionRow {
  const next = { ...row, head: event.seq, updated: event.at, title: titleAfter(row.title, event) };
  switch (event.type) {
    case "session":
      return { ...next, fan_out: Number(event.fan_out ?? false) };
    case "message":
      return { ...next, queued: row.queued + 1, fan_out: isFollowUp(row.title, event) ? 0 : row.fan_out };
    case "turn":
      return { ...next, queued: row.queued - 1, turn_seq: event.seq };
    case "joined":
    case "withdrawn":
      return { ...next, queued: row.queued - 1 };
    case "settings":
      return {
        ...next,
        mode: event.mode ?? row.mode,
        model: event.model === undefined ? row.model : event.model,
        effort: event.effort === undefined ? row.effort : event.effort,
      };
    case "step":
    case "charged":
    case "compacted":
      return event.usage
        ? { ...next, usage: JSON.stringify(addUsage(JSON.parse(row.usage), event.usage)) }
        : next;
    case "done":
      return { ...next, turn_seq: null };
    default:
      return next;
  }
}

export function summarise({ id, kind, title, directory, ...row }: SessionRow): SessionSummary {
  return {
    id,
    machine: machineOf(id),
    kind,
    title,
    directory,
    running: row.turn_seq !== null,
    ...(row.workspace === null && { terminal: true }),
    ...(row.fan_out === 1 && { fan_out: true }),
    created: new Date(row.created).toISOString(),
    updated: new Date(row.updated).toISOString(),
  };
}
