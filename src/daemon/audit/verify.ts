import { extendChain } from "../../platform/hashes.ts";
import type { AuditHead } from "../../protocol/records.ts";
import { NO_ENTRIES, readHead, readLines } from "./entries.ts";

interface Verification {
  head: AuditHead;
  /** Empty: the log is whole. */
  faults: string[];
}

/** Checks every line against the one before it, and the end against the heads that were kept elsewhere. */
export function verifyAudit(folder: string, hubsHead?: AuditHead): Verification {
  // The heads are read first, so that a daemon that writes meanwhile can only make the log longer than they say.
  const witnesses = [
    { name: "this machine", ...readHead(folder) },
    { name: "the hub", ...(hubsHead ?? NO_ENTRIES) },
  ].filter(({ entries }) => entries > 0);
  const faults: string[] = [];
  let head: AuditHead | undefined;
  let [first, oldest] = [1, 1];

  for (const { place, digest, entry } of readLines(folder)) {
    if (!entry) {
      faults.push(`${place}: this is not an audit entry.`);
      continue;
    }
    const claimed = { entries: entry.n - 1, hash: entry.previous };
    if (!head) first = entry.n;
    if (extendChain(claimed, digest).hash !== entry.hash)
      faults.push(`${place}: entry ${entry.n} was altered.`);
    else if (head && claimed.entries > head.entries)
      faults.push(`${place}: ${missing(head.entries + 1, claimed.entries)}.`);
    else if (head && claimed.hash !== head.hash)
      faults.push(`${place}: entry ${entry.n} does not follow the line before it.`);
    head = { entries: entry.n, hash: entry.hash };
    oldest = entry.oldest;
    for (const { name } of witnesses.filter(
      ({ entries, hash }) => entries === entry.n && hash !== entry.hash,
    )) {
      faults.push(`${place}: the log up to entry ${entry.n} is not the one that ${name} recorded.`);
    }
  }

  const last = head?.entries ?? 0;
  if (first > oldest) faults.push(`At the start, ${missing(oldest, first - 1)}.`);
  for (const { name, entries } of witnesses) {
    if (entries > last)
      faults.push(`At the end, ${missing(last + 1, entries)}; ${name} has a record of that many.`);
    if (entries < first)
      faults.push(`The log starts after entry ${entries}, the last that ${name} recorded.`);
  }
  return { head: head ?? NO_ENTRIES, faults };
}

function missing(from: number, to: number): string {
  return from === to ? `entry ${from} is missing` : `entries ${from} to ${to} are missing`;
}
