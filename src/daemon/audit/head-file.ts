import { join } from "node:path";
import { readText } from "../../platform/files.ts";
import type { AuditHead } from "../../protocol/records.ts";
import { NO_ENTRIES } from "./entries.ts";

/** A chain can't show that its own end is missing, so where it ends is also kept beside it. */
export function headFile(folder: string): string {
  return join(folder, "head");
}

/** Always of one length, so that it can be overwritten in place. */
export function formatHead({ entries, hash }: AuditHead): string {
  return `${String(entries).padStart(10, "0")} ${hash}\n`;
}

export function readHead(folder: string): AuditHead {
  const [, entries, hash] = /^(\d+) ([0-9a-f]{64})\n$/.exec(readText(headFile(folder)) ?? "") ?? [];
  return hash ? { entries: Number(entries), hash } : NO_ENTRIES;
}
