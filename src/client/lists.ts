import { LIMITS } from "../protocol/limits.ts";
import { chatCursor, machineCursor, type Part } from "../protocol/lists.ts";
import type { Params } from "../protocol/methods.ts";
import type { Machine, SessionSummary } from "../protocol/records.ts";
import type { Connection } from "./connection.ts";

type Hub = Pick<Connection, "call">;

const limit = LIMITS.listedRows;

export function allMachines(hub: Hub): Promise<Machine[]> {
  return everyPage(machineCursor, (after) => hub.call("machines.list", { after, limit }));
}

export function allChats(hub: Hub, filter: Params<"chats.list"> = {}): Promise<SessionSummary[]> {
  return everyPage(chatCursor, (after) => hub.call("chats.list", { ...filter, after, limit }));
}

/** The machines with these ids, by id and in that order. One that has been removed is left out. */
export async function machinesById(hub: Hub, ids: readonly string[]): Promise<Map<string, Machine>> {
  const wanted = [...new Set(ids)];
  const found = new Map<string, Machine>();
  for (let from = 0; from < wanted.length; from += limit) {
    for (const machine of await hub.call("machines.list", { ids: wanted.slice(from, from + limit) }))
      found.set(machine.id, machine);
  }
  return new Map(
    wanted.flatMap((id) => [found.get(id) ?? []].flat()).map((machine) => [machine.id, machine]),
  );
}

async function everyPage<Row>(cursorOf: (row: Row) => string, read: (after?: string) => Promise<Row[]>) {
  const rows: Row[] = [];
  for (let after: string | undefined; ; ) {
    const page = await read(after);
    rows.push(...page);
    const last = page[limit - 1];
    if (last === undefined) return rows;
    after = cursorOf(last);
  }
}

/** A client's copy of one of the hub's lists. See `protocol/lists.ts` for how it is kept level. */
export interface Replica<Row> {
  rows: Row[];
  parts: ReadonlyMap<string, Part<Row>>;
}

/** Loads the workspace's machines or, given an earlier copy, only what has changed. An unchanged copy is given back. */
export function syncMachines(hub: Hub, copy?: Replica<Machine>): Promise<Replica<Machine>> {
  return sync(copy, {
    sum: () => hub.call("lists.sum", { list: "machines" }),
    changes: (held) => hub.call("machines.changes", held),
    order: (a, b) => compare(a.hostname, b.hostname) || compare(a.id, b.id),
  });
}

/** As `syncMachines`, for the chats that `chats.list` gives by default. */
export function syncChats(hub: Hub, copy?: Replica<SessionSummary>): Promise<Replica<SessionSummary>> {
  return sync(copy, {
    sum: () => hub.call("lists.sum", { list: "chats" }),
    changes: (held) => hub.call("chats.changes", held),
    order: (a, b) => compare(b.created, a.created) || compare(a.id, b.id),
  });
}

interface Source<Row> {
  sum(): Promise<{ sum: number }>;
  changes(held: Params<"machines.changes">): Promise<{ parts: Part<Row>[]; next?: string }>;
  order(a: Row, b: Row): number;
}

async function sync<Row>(copy: Replica<Row> | undefined, source: Source<Row>): Promise<Replica<Row>> {
  const parts = new Map(copy?.parts);
  const total = [...parts.values()].reduce((total, { sum }) => total + sum, 0);
  if (copy && (await source.sum()).sum === total) return copy;

  const held = Object.fromEntries([...parts].map(([key, { sum }]) => [key, sum]));
  let from: string | undefined;
  do {
    const answer = await source.changes({ held, from });
    for (const part of answer.parts) parts.set(part.key, part);
    from = answer.next;
  } while (from !== undefined);
  return { parts, rows: [...parts.values()].flatMap(({ rows }) => rows).sort(source.order) };
}

function compare(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
