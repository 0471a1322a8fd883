import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, truncateSync } from "node:fs";
import { FarhandError, messageOf } from "../../base/errors.ts";
import { sha256 } from "../../platform/hashes.ts";
import type { AuditFacts } from "../../protocol/audit.ts";
import type { AuditHead } from "../../protocol/records.ts";
import type { Masker } from "../../secrets/masker.ts";
import { sizeOf } from "../machine/disk.ts";
import { fileFor, fileStarts, formatEntry, readHead, readLines, writeHead } from "./entries.ts";

/**
 * The latest `files` are always kept, and at most `most`. Between the two a file goes only when it is `days` old,
 * so that a flood of calls can't push recent history out.
 */
const ROTATION = { bytes: 5_000_000, files: 20, days: 30, most: 200 };
const DENIED_TEXT_LENGTH = 1_000;
const REMEMBERED = 1_000;

interface ChainLink {
  after: AuditHead;
  digest: string;
}

/** The machine's record of its decisions: JSON lines, each hashed with the one before. One daemon writes it. */
export class AuditLog {
  private readonly starts: number[];
  private recent: ChainLink[] = [];
  /** The last entries may not be on disk yet, and the recorded head is behind them. */
  private unsynced = false;
  /** Where the chain ends. */
  head: AuditHead;
  /** Runs before a decision is recorded. */
  beforeDecision?: () => void;
  onAppend?: () => void;

  constructor(
    private readonly folder: string,
    private readonly masker: Masker,
    private readonly rotation = ROTATION,
  ) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.starts = fileStarts(folder);
    this.head = readHead(folder);
    const last = this.starts.at(-1) ?? 1;
    dropHalfLine(fileFor(folder, last));
    // If lines are missing, numbering goes on from the recorded head, and the gap stays there to be found.
    for (const { entry } of readLines(folder, last)) {
      if (!entry || entry.n <= this.head.entries) continue;
      this.head = { entries: entry.n, hash: entry.hash };
      this.unsynced = true;
    }
  }

  /**
   * Gives the number of the entry's call, once the entry is on disk. What can't be recorded doesn't run.
   * The `end` of a command holds nothing back, so it does not wait for the disk.
   */
  append(unmasked: AuditFacts): number {
    // A session's id looks like a token, and would have every pattern tried on it.
    const facts = { ...this.masker.maskAll({ ...unmasked, session: "" }), session: unmasked.session };
    const flush = facts.decision !== "end";
    if (flush && facts.decision !== "change") this.beforeDecision?.();
    const after = this.head;
    const file = this.currentFile();
    const surplus = flush ? this.surplus() : 0;
    const { line, digest, head } = formatEntry(
      facts.decision === "deny" ? shortened(facts) : facts,
      after,
      this.starts[surplus] ?? 1,
    );
    try {
      appendFileSync(file, line, { mode: 0o600, flush });
    } catch (cause) {
      dropHalfLine(file);
      throw new FarhandError(
        "internal",
        `The audit log could not be written, so nothing was done: ${messageOf(cause)}`,
        { cause },
      );
    }
    this.head = head;
    this.recent = [...this.recent.slice(1 - REMEMBERED), { after, digest }];
    this.unsynced = !flush;
    if (flush) writeHead(this.folder, head);
    for (const start of this.starts.splice(0, surplus)) rmSync(fileFor(this.folder, start), { force: true });
    this.onAppend?.();
    return facts.call ?? head.entries;
  }

  /** Gives the head, once all that leads to it is on disk. A head that outlasted its entries would look like tampering. */
  sync(): AuditHead {
    if (this.unsynced) {
      appendFileSync(fileFor(this.folder, this.starts.at(-1) ?? 1), "", { mode: 0o600, flush: true });
      writeHead(this.folder, this.head);
      this.unsynced = false;
    }
    return this.head;
  }

  /** The chain's links after this many entries, for the hub. They start later if rotation has removed those. */
  linksAfter(entries: number): ChainLink[] {
    const remembered = this.recent.findIndex(({ after }) => after.entries === entries);
    if (remembered !== -1) return this.recent.slice(remembered);
    const links: ChainLink[] = [];
    for (const { entry, digest } of readLines(this.folder, entries + 1)) {
      if (entry && entry.n > entries)
        links.push({ after: { entries: entry.n - 1, hash: entry.previous }, digest });
      if (links.length === REMEMBERED) break;
    }
    return links;
  }

  /** How many of the oldest files rotation should remove. */
  private surplus(): number {
    const { files, days, most } = this.rotation;
    const isOld = (start: number) =>
      Date.now() - (statSync(fileFor(this.folder, start), { throwIfNoEntry: false })?.mtimeMs ?? 0) >=
      days * 86_400_000;
    return Math.max(this.starts.length - most, this.starts.slice(0, -files).filter(isOld).length);
  }

  private currentFile(): string {
    const last = this.starts.at(-1);
    if (last === undefined || sizeOf(fileFor(this.folder, last)) >= this.rotation.bytes)
      this.starts.push(this.sync().entries + 1);
    return fileFor(this.folder, this.starts.at(-1) ?? 1);
  }
}

/** Drops the half line that a crash or a full disk can leave. Its call never ran. */
function dropHalfLine(file: string): void {
  if (existsSync(file) && statSync(file).isFile())
    truncateSync(file, readFileSync(file).lastIndexOf("\n") + 1);
}

/** Cuts a denial's texts short, since anyone can be denied and must not be able to fill the log. */
function shortened(facts: AuditFacts): AuditFacts {
  const cut = (text: string) =>
    text.length > DENIED_TEXT_LENGTH
      ? `${text.slice(0, DENIED_TEXT_LENGTH).toWellFormed()}… (sha256 ${sha256(text)})`
      : text;
  const { command, path, target, reason } = facts;
  return {
    ...facts,
    command: command && cut(command),
    path: path && cut(path),
    target: target && cut(target),
    reason: cut(reason),
  };
}
