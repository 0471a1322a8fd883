import { createHash } from "node:crypto";
import type { AuditHead } from "../protocol/records.ts";

export function sha256(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

/** Adds an entry to an audit chain. It needs only the entry's digest, so a hub can follow a chain that it can't read. */
export function extendChain({ entries, hash }: AuditHead, digest: string): AuditHead {
  return { entries: entries + 1, hash: sha256(hash + digest) };
}
