import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { readText } from "../../platform/files.ts";
import { extendChain, sha256 } from "../../platform/hashes.ts";
import type { AuditHead } from "../../protocol/records.ts";
import type { Principal } from "../auth/principal.ts";

/** One decision, or a `change` of the rules. A card gives two: `ask` when it is raised, and `allow` or `deny` when it ends. */
const AuditFacts = z.object({
  user: z.string(),
  user_id: z.string(),
  role: z.string(),
  session: z.string(),
  tool: z.string(),
  command: z.string().optional(),
  path: z.string().optional(),
  /** Another machine, or something on the web. */
  target: z.string().optional(),
  /** The machine that made this onward call. */
  via: z.string().optional(),
  decision: z.string(),
  source: z.string(),
  reason: z.string(),
  /** How a card ended, or what stood in for one. */
  answer: z.string().optional(),
  answered_by: z.string().optional(),
  confinement: z.string().optional(),
});
export type AuditFacts = z.infer<typeof AuditFacts>;

/** The fields of an entry that say who asked, and in which session. */
export function askedBy({ person, role }: Pick<Principal, "person" | "role">, session = "") {
  return { user: person.name, user_id: person.id, role, session };
}

/** `oldest` is the first entry that rotation had left when this one was written, and `previous` the hash before. */
const AuditEntry = AuditFacts.extend({
  n: z.int().positive(),
  time: z.string(),
  oldest: z.int(),
  previous: z.string(),
  hash: z.string(),
});
export type AuditEntry = z.infer<typeof AuditEntry>;

export const NO_ENTRIES: AuditHead = { entries: 0, hash: "" };

/** The hash comes last, and covers the line's exact text without it. */
const HASH_FIELD = /,"hash":"[0-9a-f]{64}"\}$/;

export function formatEntry(facts: AuditFacts, after: AuditHead, oldest: number) {
  const body = JSON.stringify({
    n: after.entries + 1,
    time: new Date().toISOString(),
    ...facts,
    oldest,
    previous: after.hash,
  });
  const digest = sha256(body);
  const head = extendChain(after, digest);
  return { line: `${body.slice(0, -1)},"hash":"${head.hash}"}\n`, digest, head };
}

interface AuditLine {
  /** The file and the line number. */
  place: string;
  text: string;
  digest: string;
  /** Absent: the line is not an entry. */
  entry?: AuditEntry;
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

/** The whole lines of the files that can hold entries from `from` on. */
export function* readLines(folder: string, from = 1): Generator<AuditLine> {
  const starts = fileStarts(folder);
  for (const start of starts.filter((_, index) => (starts[index + 1] ?? Number.POSITIVE_INFINITY) > from)) {
    const file = fileFor(folder, start);
    for (const [index, text] of readFileSync(file, "utf8").split("\n").slice(0, -1).entries()) {
      yield {
        place: `${file}:${index + 1}`,
        text,
        digest: sha256(text.replace(HASH_FIELD, "}")),
        entry: parseEntry(text),
      };
    }
  }
}

/** The entries with a number under `before`, newest first. */
export function* entriesBefore(folder: string, before: number): Generator<AuditEntry> {
  for (const start of fileStarts(folder)
    .filter((first) => first < before)
    .reverse()) {
    const lines = readFileSync(fileFor(folder, start), "utf8").split("\n").slice(0, -1);
    for (const text of lines.slice(0, before - start).reverse()) {
      const entry = parseEntry(text);
      if (entry) yield entry;
    }
  }
}

function parseEntry(text: string): AuditEntry | undefined {
  try {
    return AuditEntry.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** The file that records where the chain ends, since a chain can't show that its own end is missing. */
export function headFile(folder: string): string {
  return join(folder, "head");
}

/** A head is always of one length, so that it can be overwritten in place. */
export function formatHead({ entries, hash }: AuditHead): string {
  return `${String(entries).padStart(10, "0")} ${hash}\n`;
}

export function readHead(folder: string): AuditHead {
  const [, entries, hash] = /^(\d+) ([0-9a-f]{64})\n$/.exec(readText(headFile(folder)) ?? "") ?? [];
  return hash ? { entries: Number(entries), hash } : NO_ENTRIES;
}
