import type { Machine, SessionSummary } from "../../protocol/records.ts";

/** Each machine's direct chat, by the machine's id: the newest that this person began there. */
export function directChats(chats: readonly SessionSummary[]): Map<string, SessionSummary> {
  const own = chats.filter(({ kind, shared_by }) => kind === "direct" && shared_by === undefined);
  return new Map(own.toReversed().map((chat) => [chat.machine, chat]));
}

export function labelsOf({ labels }: Machine): string[] {
  return Object.entries(labels).map(([key, value]) => `${key}=${value}`);
}

/** The machines that have every word of the query in their names, labels or system. */
export function searchMachines(machines: readonly Machine[], query: string): Machine[] {
  const words = query.toLowerCase().split(/\s+/);
  return machines.filter((machine) => {
    const known = [machine.hostname, machine.name, machine.os, ...labelsOf(machine)].join(" ").toLowerCase();
    return words.every((word) => known.includes(word));
  });
}
