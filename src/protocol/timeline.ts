import * as z from "zod";
import { Failure } from "../base/errors.ts";
import { MachineId } from "../base/ids.ts";
import { AuditEntry } from "./audit.ts";

/** The most rows in one page. */
export const PAGE_ROWS = 1_000;
const TEXT_LENGTH = 4_000;

/** One call on one machine: all that its audit entries say, from the first, whose number and time it has. */
export const AuditedCall = AuditEntry.omit({
  call: true,
  copy: true,
  oldest: true,
  previous: true,
  hash: true,
}).extend({
  /** Empty: the call was no command. */
  command: z.string(),
  /** When the machine learned of the command's end. Absent: it has not. */
  ended: z.string().optional(),
});
export type AuditedCall = z.infer<typeof AuditedCall>;

export const TimelineRow = AuditedCall.extend({
  /** See `rowId`. */
  id: z.string(),
  machine: MachineId,
  hostname: z.string(),
  /** Its friendly name. Absent: it has none. */
  name: z.string().optional(),
  /** It is from the hub's copy. Absent: the machine has just given it. */
  from_copy: z.boolean().optional(),
  /** The machine masked it for the copy, so the hub could not check its text against the chain. */
  unchecked: z.boolean().optional(),
});
export type TimelineRow = z.infer<typeof TimelineRow>;

/** A machine that did not give its rows, and why. */
export const MissingMachine = Failure.extend({
  machine: MachineId,
  hostname: z.string(),
  /** Its friendly name. Absent: it has none. */
  name: z.string().optional(),
  /** When it last added to the hub's copy, which stands in for it. Absent: nothing does. */
  copied: z.string().optional(),
});
export type MissingMachine = z.infer<typeof MissingMachine>;

/** Which of a machine's calls are wanted. */
export const CallRange = z.object({
  /** Only the rows whose ids lie between these. A time sorts just before the ids of that moment. */
  after: z.string().max(100).optional(),
  before: z.string().max(100).optional(),
  /** A name, in any case, or an id. */
  user: z.string().max(200).optional(),
  tool: z.string().max(200).optional(),
  order: z.enum(["oldest", "newest"]),
  /** An answer with fewer has them all. */
  limit: z
    .int()
    .positive()
    .max(PAGE_ROWS + 1),
});
export type CallRange = z.infer<typeof CallRange>;

/** Ids sort as the timeline does, so the last id of a page says where the next begins on every machine. */
export function rowId(machine: string, { time, n }: Pick<AuditedCall, "time" | "n">): string {
  return `${time}_${machine}_${String(n).padStart(10, "0")}`;
}

export function isWithin(id: string, { after, before }: CallRange): boolean {
  return (after === undefined || id > after) && (before === undefined || id < before);
}

/** Compares two ids, for a sort. */
export function compareIn(order: CallRange["order"], a: string, b: string): number {
  return a === b ? 0 : a < b === (order === "oldest") ? -1 : 1;
}

/** Gives each entry its `call`. Release 0.1.0 wrote none, so there an answer goes with the open ask that is like it. */
export function linkCalls<Entry extends AuditEntry>(entries: Entry[]): (Entry & { call: number })[] {
  const asks = new Map<string, number[]>();
  return entries.map((entry) => {
    const { n, call, session, tool, command, path, target, decision, answer } = entry;
    if (call !== undefined) return { ...entry, call };
    const subject = JSON.stringify([session, tool, command, path, target]);
    if (decision === "ask") asks.set(subject, [...(asks.get(subject) ?? []), n]);
    const answered = answer && answer !== "typed" ? asks.get(subject)?.pop() : undefined;
    return { ...entry, call: answered ?? n };
  });
}

/** Folds a call's entries into one. Who asked for what, and when, is always the first entry's. */
export function foldCall(first: AuditEntry, later: readonly AuditEntry[]): AuditedCall {
  return later.reduce(advance, AuditedCall.parse({ ...first, command: first.command ?? "" }));
}

/** An entry that could not have come next changes nothing, so that a machine can't rewrite a call by adding to its log. */
function advance(call: AuditedCall, entry: AuditEntry): AuditedCall {
  const { time, decision, source, reason, answer, answered_by, confinement, outcome, exit_code } = entry;
  if (decision === "end")
    return call.decision === "allow" && !call.ended ? { ...call, outcome, exit_code, ended: time } : call;
  // A command that the sandbox has stopped comes back to the gate.
  if (call.decision !== "ask" && call.outcome !== "sandboxed") return call;
  const decided = { decision, source, reason, answer, answered_by, confinement };
  return { ...call, ...decided, outcome: undefined, exit_code: undefined, ended: undefined };
}

/** Cuts long texts short, and says so in each, to keep a page and the hub's copy small. */
export function abridged<Fields extends object>(fields: Fields): Fields {
  const cut = (value: unknown) =>
    typeof value === "string" && value.length > TEXT_LENGTH
      ? `${value.slice(0, TEXT_LENGTH - 100).toWellFormed()}… (cut from ${value.length} characters)`
      : value;
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, cut(value)])) as Fields;
}

/** What a call was about: its command, its path or its target. */
export function subjectOfCall({
  command,
  path,
  target,
}: Pick<AuditEntry, "command" | "path" | "target">): string {
  return command || (path ?? target ?? "");
}

/** A sentence that names a missing machine, and says what stands in for it. */
export function describeMissing({ hostname, name = hostname, message, copied }: MissingMachine): string {
  // A failure begins with the hostname, which is all that a machine knows of its names.
  const why = name + (message.startsWith(`${hostname} `) ? message.slice(hostname.length) : `: ${message}`);
  return `${why} ${copied ? `Its rows are from the hub's copy, as of ${copied}.` : "Its rows are missing."}`;
}
