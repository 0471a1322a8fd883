import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseObject } from "../../base/json.ts";
import { readText } from "../../platform/files.ts";
import { extendChain, sha256 } from "../../platform/hashes.ts";
import { AuditEntry, type AuditFacts, hashedPart } from "../../protocol/audit.ts";
import type { AuditHead } from "../../protocol/records.ts";
import type { Masker } from "../../secrets/masker.ts";
import type { Principal } from "../auth/principal.ts";

/** The fields of an entry that say who asked, and in which session. */
export function askedBy(
  { person, role, unattended }: Pick<Principal, "person"> & Pick<AuditFacts, "role" | "unattended">,
  session = "",
) {
  return { user: person.name, user_id: person.id, role, unattended, session };
}

/** An entry or a call with its secrets masked. Release 0.1.0 stored its entries as they were. */
export function masked<Facts extends Pick<AuditFacts, "command" | "path" | "target" | "reason">>(
  facts: Facts,
  masker: Masker,
): Facts {
  const { command, path, target, reason } = facts;
  const texts = Object.entries({ command, path, target, reason }).filter(([, text]) => text);
  return { ...facts, ...masker.maskAll(Object.fromEntries(texts)) };
}

export const NO_ENTRIES: AuditHead = { entries: 0, hash: "" };

export function formatEntry(facts: AuditFacts, after: AuditHead, oldest: number) {
  const body = JSON.stringify({
    n: after.entries + 1,
    time: new Date().toISOString(),
    ...facts,
    call: facts.call ?? after.entries + 1,
    oldest,
    previous: after.hash,
  });
  const digest = sha256(body);
  const head = extendChain(after, digest);
  return { line: `${body.slice(0, -1)},"hash":"${head.hash}"}\n`, digest, head };
}

/** Each file is named after its first entry. */
export function fileFor(folder: string, first: number): string {
  return join(folder, `audit-${String(first).padStart(10, "0")}.jsonl`);
}

/** The number of each file's first entry, oldest first. */
export function fileStarts(folder: string): number[] {
  const names = existsSync(folder) ? readdirSync(folder).sort() : [];
  return names.flatMap((name) => (/^audit-\d{10}\.jsonl$/.test(name) ? Number(name.slice(6, 16)) : []));
}

/** The whole lines from the entry `from` on. A line that is no entry has no `entry`. */
export function* readLines(folder: string, from = 1) {
  const starts = fileStarts(folder);
  for (const start of starts.filter((_, index) => (starts[index + 1] ?? Number.POSITIVE_INFINITY) > from)) {
    const file = fileFor(folder, start);
    for (const [index, text] of wholeLines(file).entries()) {
      // The number comes first in a line, so an earlier entry is passed over without being parsed or hashed.
      if (from > 1 && Number.parseInt(text.slice('{"n":'.length), 10) < from) continue;
      const digest = sha256(hashedPart(text));
      yield { place: `${file}:${index + 1}`, text, digest, entry: parseEntry(text) };
    }
  }
}

/** The entries with a number under `before`, newest first. */
export function* entriesBefore(folder: string, before: number): Generator<AuditEntry> {
  const starts = fileStarts(folder).filter((first) => first < before);
  for (const start of starts.reverse()) {
    const lines = wholeLines(fileFor(folder, start)).slice(0, before - start);
    for (const text of lines.reverse()) {
      const entry = parseEntry(text);
      if (entry) yield entry;
    }
  }
}

/** The entries of one file. Rotation may just have removed it. */
export function entriesIn(file: string): AuditEntry[] {
  return existsSync(file) ? wholeLines(file).flatMap((text) => parseEntry(text) ?? []) : [];
}

function wholeLines(file: string): string[] {
  return readFileSync(file, "utf8").split("\n").slice(0, -1);
}

function parseEntry(text: string): AuditEntry | undefined {
  return AuditEntry.safeParse(parseObject(text)).data;
}

/** Records where the chain ends, since a chain can't show that its own end is missing. */
export function writeHead(folder: string, { entries, hash }: AuditHead): void {
  const file = join(folder, "head");
  // A head is always of one length, so that it can be overwritten in place.
  const text = `${String(entries).padStart(10, "0")} ${hash}\n`;
  writeFileSync(file, text, { mode: 0o600, flag: existsSync(file) ? "r+" : "w" });
}

export function readHead(folder: string): AuditHead {
  const [, entries, hash] = /^(\d+) ([0-9a-f]{64})\n$/.exec(readText(join(folder, "head")) ?? "") ?? [];
  return hash ? { entries: Number(entries), hash } : NO_ENTRIES;
}

/** Checks every line against the one before it, and the end against the heads that were kept elsewhere. */
export function verifyAudit(folder: string, hubsHead?: AuditHead): { head: AuditHead; faults: string[] } {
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
    for (const { name, entries, hash } of witnesses)
      if (entries === entry.n && hash !== entry.hash)
        faults.push(`${place}: the log up to entry ${entry.n} is not the one that ${name} recorded.`);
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
