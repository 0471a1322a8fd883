import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto";
import * as z from "zod";
import { FarhandError } from "../../base/errors.ts";
import type { Paths } from "../../config/paths.ts";
import { readOrCreateJson } from "../../platform/files.ts";

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const Secret = z.string().regex(/^[0-9a-f]{64}$/i);

/** Encrypts what the database must not hold in the clear. */
export type Vault = ReturnType<typeof openVault>;

/** With `shared`, other hubs use the same database, so the secret must be given and is never made up. */
export function openVault(paths: Paths, { shared }: { shared: boolean }) {
  const key = Buffer.from(hubSecret(paths, shared), "hex");
  return {
    /** Tells one secret from another, and gives nothing of it away. */
    fingerprint: createHmac("sha256", key).update("fingerprint").digest("hex").slice(0, 16),
    /** A hash that only a holder of the secret can check a guess against. */
    digest: (text: string) => createHmac("sha256", key).update(`digest ${text}`).digest("hex").slice(0, 32),
    seal(text: string): string {
      const nonce = randomBytes(NONCE_BYTES);
      const cipher = createCipheriv(CIPHER, key, nonce);
      return Buffer.concat([nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString(
        "base64",
      );
    },
    /** `what` begins the error's sentence. */
    open(sealed: string, what = "This"): string {
      const bytes = Buffer.from(sealed, "base64");
      try {
        const decipher = createDecipheriv(CIPHER, key, bytes.subarray(0, NONCE_BYTES));
        decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
        return Buffer.concat([
          decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)),
          decipher.final(),
        ]).toString();
      } catch (cause) {
        const message = `${what} was stored with another secret of the hub's. An admin can put that secret back; otherwise it must be entered again.`;
        throw new FarhandError("config", message, { cause });
      }
    },
  };
}

function hubSecret(paths: Paths, shared: boolean): string {
  const given = process.env.FARHAND_SECRET?.trim();
  if (!given && shared) {
    throw new FarhandError(
      "config",
      'With --database, set FARHAND_SECRET to the same 64 hex digits on every hub. "openssl rand -hex 32" makes them.',
    );
  }
  if (!given) {
    const create = () => ({ secret: randomBytes(32).toString("hex") });
    return readOrCreateJson(paths.hubSecret, z.object({ secret: Secret }), create).secret;
  }
  if (Secret.safeParse(given).success) return given;
  throw new FarhandError("config", 'FARHAND_SECRET must be 64 hex digits. "openssl rand -hex 32" makes one.');
}
