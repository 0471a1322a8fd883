import { ECDH } from "node:crypto";
import { FarhandError } from "../../base/errors.ts";
import type { HandlersOf, PersonsVisit } from "../http/handlers.ts";
import { exclusively } from "../store/locks.ts";
import { pushKeys } from "./keys.ts";
import { isPushService } from "./services.ts";

export const pushRoutes: HandlersOf<"push."> = {
  async "push.get"(_input, visit) {
    const signIn = browserOf(visit);
    const { publicKey } = await pushKeys(visit);
    const row = await visit.db
      .selectFrom("push_subscriptions")
      .select("endpoint")
      .where("credential_id", "=", signIn)
      .executeTakeFirst();
    return { key: publicKey, endpoint: row?.endpoint ?? null };
  },

  async "push.subscribe"({ endpoint, keys }, visit) {
    const credential_id = browserOf(visit);
    if (!isPushService(endpoint)) {
      const service = URL.parse(endpoint)?.origin ?? "That";
      const advice = "The hub's operator can add one to FARHAND_PUSH_ORIGINS.";
      throw new FarhandError("invalid", `${service} is not a push service that this hub knows. ${advice}`);
    }
    checkPoint(keys.p256dh);
    await exclusively(visit.db, "push", async (db) => {
      // A browser keeps its endpoint from one sign-in to the next, and only the latest may use it.
      await db
        .deleteFrom("push_subscriptions")
        .where((row) => row.or([row("credential_id", "=", credential_id), row("endpoint", "=", endpoint)]))
        .execute();
      await db
        .insertInto("push_subscriptions")
        .values({ credential_id, endpoint, keys: JSON.stringify(keys) })
        .execute();
    });
  },

  async "push.unsubscribe"(_input, visit) {
    await visit.db.deleteFrom("push_subscriptions").where("credential_id", "=", browserOf(visit)).execute();
  },
};

/** The table's `browser` access would shut out one that signed in with a key. */
function browserOf({ credential }: PersonsVisit): string {
  if (credential.kind === "cookie") return credential.id;
  throw new FarhandError("denied", "Push is for a signed-in browser. An API key can't be used for this.");
}

function checkPoint(p256dh: string): void {
  try {
    ECDH.convertKey(Buffer.from(p256dh, "base64url"), "prime256v1");
  } catch (cause) {
    throw new FarhandError("invalid", "keys.p256dh is not a P-256 public key.", { cause });
  }
}
