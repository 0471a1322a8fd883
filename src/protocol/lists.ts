import * as z from "zod";
import { MachineId } from "../base/ids.ts";
import { type HubMethod, MEMBER } from "./access.ts";
import { SessionKind } from "./events.ts";
import { LIMITS } from "./limits.ts";
import { Machine, SessionSummary } from "./records.ts";

/*
 * The hub's lists of machines and chats, which can be read in pages or kept level.
 *
 * To keep a copy level: each row has a stamp, a number that changes with the row, and the rows fall into 256 parts by
 * the end of their ids. A client holds the sum of each part's stamps, and is sent only the parts whose sums differ. The
 * hub remembers nothing of the client, so a lost notice, a new connection and another hub of a cluster are all alike.
 */

const READ = { access: MEMBER, readOnly: true } as const;

/** A cursor holds what its list is sorted by, so that it still works once its row has gone. */
export const machineCursor = ({ hostname, id }: Machine) => `${hostname},${id}`;
export const chatCursor = ({ created, id }: SessionSummary) => `${created},${id}`;

const Limit = z.coerce
  .number()
  .int()
  .min(1)
  .max(LIMITS.listedRows)
  .optional()
  .describe("Absent: all of them");
const Cursor = (pattern: RegExp, form: string) =>
  z
    .string()
    .max(400)
    .regex(pattern, `expected ${form}`)
    .optional()
    .describe(`${form} of the last one on the page before`);

export const MachinePage = z.object({ after: Cursor(/^[^,]+,[\da-f-]+$/, "HOSTNAME,ID"), limit: Limit });

const PartKey = z.string().max(2);
const Held = z.object({
  /** The sum of each part that the caller has. */
  held: z.record(PartKey, z.number()),
  /** The `next` of the answer before. Absent: from the first part. */
  from: PartKey.optional(),
});

export interface Part<Row> {
  key: string;
  sum: number;
  rows: Row[];
}

function changesOf<Row extends z.ZodType>(row: Row) {
  /** Each of `parts` replaces the caller's whole. Absent `next`: no later part differs. */
  const parts = z.array(z.object({ key: PartKey, sum: z.number(), rows: z.array(row) }));
  return { ...READ, params: Held, result: z.object({ parts, next: PartKey.optional() }) };
}

export const LIST_METHODS = {
  /** The workspace's machines, by hostname. */
  "machines.list": {
    ...READ,
    access: { ...MEMBER, grant: true },
    params: MachinePage.extend({
      /** Present: only these. */
      ids: z.array(MachineId).max(LIMITS.listedRows).optional(),
      /** Present: only those that last enrolled with one of the keys that have these ids. */
      keys: z.array(z.string().max(64)).max(100).optional(),
    }),
    result: z.array(Machine),
  },
  /** The machines that a list of names, globs, labels and exclusions stands for. */
  "machines.resolve": {
    ...READ,
    access: { ...MEMBER, grant: true },
    params: z.object({
      list: z.string().max(LIMITS.machineListLength),
      /** Present: only these machines are wanted, and a part that matches none of them is `denied`. */
      among: z.array(MachineId).optional(),
    }),
    result: z.object({
      machines: z.array(Machine),
      /** The ids of those that did not fit in `machines`. */
      rest: z.array(MachineId),
      /** A sentence for each name that is only the start of its machine's. */
      completions: z.array(z.string()),
    }),
  },
  /** The caller's chats, newest first. Those of fan-outs come only with `all`, `id` or `search`, which puts them last. */
  "chats.list": {
    ...READ,
    params: z.object({
      /** Absent: on every machine. */
      machine: MachineId.optional(),
      /** Absent: of every kind. */
      kind: SessionKind.optional(),
      /** Only those with each of these words in their title, or in what was said. */
      search: z.string().trim().max(200).optional(),
      id: z.string().min(1).max(200).optional().describe("A whole id, or the digits after its last _"),
      all: z.union([z.boolean(), z.stringbool()]).optional().describe("Also the chats of fan-outs"),
      after: Cursor(/^\d{4}-[01]\d-[0-3]\dT[\d:.]+Z,\w[\w-]*$/, "CREATED,ID").refine(
        (after) => after === undefined || !Number.isNaN(Date.parse(after.replace(/,.*/, ""))),
        "expected CREATED,ID",
      ),
      limit: Limit,
    }),
    result: z.array(SessionSummary),
  },
  /** The sum of all of a list's stamps. A copy that has the same is up to date. */
  "lists.sum": {
    ...READ,
    params: z.object({ list: z.enum(["machines", "chats"]) }),
    result: z.object({ sum: z.number() }),
  },
  "machines.changes": changesOf(Machine),
  "chats.changes": changesOf(SessionSummary),
} as const satisfies Record<string, HubMethod>;
