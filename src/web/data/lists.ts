import type { Machine, SessionSummary } from "../../protocol/records.ts";

/** Puts web-2 before web-10. */
export const BY_NAME = new Intl.Collator(undefined, { numeric: true });

export function isOwnDirect({ kind, shared_by }: SessionSummary): boolean {
  return kind === "direct" && shared_by === undefined;
}

/** Each machine's direct chat, by the machine's id: the newest that this person began there. */
export function directChats(chats: readonly SessionSummary[]): Map<string, SessionSummary> {
  const own = chats.filter(isOwnDirect);
  return new Map(own.toReversed().map((chat) => [chat.machine, chat]));
}

export function labelsOf({ labels }: Machine): string[] {
  return Object.entries(labels).map(([key, value]) => `${key}=${value}`);
}

/** Whether a text has every word of a query, in any order and any case. */
export function hasWords(text: string, query: string): boolean {
  const fold = (given: string) => given.normalize().toLowerCase();
  const known = fold(text);
  return fold(query)
    .split(/\s+/)
    .every((word) => known.includes(word));
}

/** The machines that have every word of the query in their names, labels or system. */
export function searchMachines(machines: readonly Machine[], query: string): Machine[] {
  return machines.filter((machine) =>
    hasWords([machine.hostname, machine.name, machine.os, ...labelsOf(machine)].join(" "), query),
  );
}
