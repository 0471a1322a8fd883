import { ECDH } from "node:crypto";
import { FarhandError } from "../../base/errors.ts";
import type { Principal } from "../auth/principal.ts";
import { isPushService, pushKeys } from "../chats/push.ts";
import type { HandlersOf, RequestContext } from "../http/handlers.ts";
import { deleteRows, findRow } from "../store/rows.ts";
import { exclusively } from "../store/transactions.ts";

export const pushRoutes: HandlersOf<"push."> = {
  async "push.get"(_input, context) {
    const signIn = browserOf(context);
    const { publicKey } = await pushKeys(context);
    const row = await findRow(context.db, "push_subscriptions", { credential_id: signIn });
    return { key: publicKey, endpoint: row?.endpoint ?? null };
  },

  async "push.subscribe"({ endpoint, keys }, context) {
    const credential_id = browserOf(context);
    if (!isPushService(endpoint)) {
      const service = URL.parse(endpoint)?.origin ?? "That";
      const advice = "The hub's operator can add one to FARHAND_PUSH_ORIGINS.";
      throw new FarhandError("invalid", `${service} is not a push service that this hub knows. ${advice}`);
    }
    checkPoint(keys.p256dh);
    await exclusively(context.db, "push", async (db) => {
      // A browser keeps its endpoint from one sign-in to the next, and only the latest may use it.
      await deleteRows(db, "push_subscriptions", { endpoint });
      await deleteRows(db, "push_subscriptions", { credential_id });
      await db
        .insertInto("push_subscriptions")
        .values({ credential_id, endpoint, keys: JSON.stringify(keys) })
        .execute();
    });
  },

  async "push.unsubscribe"(_input, context) {
    await deleteRows(context.db, "push_subscriptions", { credential_id: browserOf(context) });
  },
};

/** The id of the browser's sign-in. The table's `browser` access is not used, as it refuses one that signed in with a key. */
function browserOf({ actor: { credential } }: RequestContext<Principal>): string {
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
