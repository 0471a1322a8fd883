import { createHash, randomBytes, scrypt, timingSafeEqual } from "node:crypto";
import * as z from "zod";
import type { AuditHead } from "../protocol/records.ts";

/** scrypt's cost for a new password. */
const COST = { N: 2 ** 15, r: 8, p: 3 };

export function sha256(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

/** Adds an entry to an audit chain. It needs only the entry's digest, so a hub can follow a chain that it can't read. */
export function extendChain({ entries, hash }: AuditHead, digest: string): AuditHead {
  return { entries: entries + 1, hash: sha256(hash + digest) };
}

export const PasswordHash = z.object({
  salt: z.string(),
  hash: z.string(),
  cost: z.object({ N: z.int(), r: z.int(), p: z.int() }),
});
export type PasswordHash = z.infer<typeof PasswordHash>;

/** A hash that no password fits, and that takes as long to check as a real one. */
export const NO_PASSWORD: PasswordHash = { salt: "", hash: "00".repeat(32), cost: COST };

export async function hashPassword(password: string): Promise<PasswordHash> {
  const settings = { salt: randomBytes(16).toString("hex"), cost: COST };
  return { ...settings, hash: (await derive(password, settings)).toString("hex") };
}

export async function isPassword(password: string, stored: PasswordHash): Promise<boolean> {
  return timingSafeEqual(await derive(password, stored), Buffer.from(stored.hash, "hex"));
}

function derive(password: string, { salt, cost }: Omit<PasswordHash, "hash">): Promise<Buffer> {
  return new Promise((resolve, reject) =>
    scrypt(password.normalize(), salt, 32, { ...cost, maxmem: 256 * cost.N * cost.r }, (error, key) =>
      error ? reject(error) : resolve(key),
    ),
  );
}
