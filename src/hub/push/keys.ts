import * as z from "zod";
import { isKind } from "../../base/errors.ts";
import type { HubContext } from "../context.ts";
import { exclusively } from "../store/locks.ts";
import { readSetting, writeSetting } from "../store/settings.ts";
import type { Db } from "../store/tables.ts";

const Stored = z.object({ publicKey: z.string(), sealed: z.string() });

export interface PushKeys {
  publicKey: string;
  privateKey: string;
}

/** The pair that the hub signs its pushes with (RFC 8292). It is made on first use. */
export async function pushKeys(hub: HubContext): Promise<PushKeys> {
  const known = await readKeys(hub.db, hub);
  if (known) return known;
  const made = (await import("web-push")).generateVAPIDKeys();
  return exclusively(hub.db, "push", async (db) => {
    const raced = await readKeys(db, hub);
    if (raced) return raced;
    const stored = { publicKey: made.publicKey, sealed: hub.vault.seal(made.privateKey) };
    await writeSetting(db, "push_keys", JSON.stringify(stored));
    // A subscription is bound to one key. Each browser makes a new one when it next opens the app.
    const { numDeletedRows } = await db.deleteFrom("push_subscriptions").executeTakeFirst();
    if (numDeletedRows > 0n)
      hub.log.warn("The hub's secret has changed, so browsers get no push until they next open the app.");
    return made;
  });
}

/** Undefined: there is none, or it was sealed with another secret. */
async function readKeys(db: Db, { vault }: HubContext): Promise<PushKeys | undefined> {
  const setting = await readSetting(db, "push_keys");
  if (!setting) return undefined;
  const { publicKey, sealed } = Stored.parse(JSON.parse(setting));
  try {
    return { publicKey, privateKey: vault.open(sealed) };
  } catch (error) {
    if (isKind(error, "config")) return undefined;
    throw error;
  }
}
