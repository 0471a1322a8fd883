import { setTimeout as sleep } from "node:timers/promises";
import { backoff } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import type { Note } from "../../protocol/routes/push.ts";
import { findMember } from "../auth/users.ts";
import type { HubContext } from "../context.ts";
import type { Db, Tables } from "../store/tables.ts";
import { pushKeys } from "./keys.ts";
import { postNote } from "./post.ts";
import { isPushService } from "./services.ts";

const ATTEMPTS = 6;

interface Recipient {
  user: string;
  workspace: string;
}
type Subscription = Tables["push_subscriptions"];

/** Pushes to each browser in which the user is signed in to that workspace. It neither waits nor throws. */
export function notify(hub: HubContext, to: Recipient, note: Note): void {
  subscriptionsOf(hub.db, to)
    .then((all) => Promise.all(all.map((subscription) => deliver(hub, to, subscription, note))))
    .catch((error) => hub.log.error("A push notification failed", error));
}

async function subscriptionsOf(db: Db, { user, workspace }: Recipient): Promise<Subscription[]> {
  const rows = await db
    .selectFrom("push_subscriptions")
    .innerJoin("credentials", "credentials.id", "credential_id")
    .selectAll("push_subscriptions")
    .where("user_id", "=", user)
    .where("workspace_id", "=", workspace)
    .where((row) => row.or([row("expires", "is", null), row("expires", ">", Date.now())]))
    .execute();
  if (rows.length === 0 || !(await findMember(db, { user_id: user, workspace_id: workspace }))) return [];
  // The operator may have taken an origin off the list since.
  return rows.filter(({ endpoint }) => isPushService(endpoint));
}

/** A retry after a lost answer can deliver twice, which the note's tag makes harmless. */
async function deliver(hub: HubContext, to: Recipient, subscription: Subscription, note: Note) {
  const { db, log, site } = hub;
  const { endpoint } = subscription;
  const keys = await pushKeys(hub);
  for (let attempt = 1; ; attempt++) {
    const outcome = await postNote(site, keys, subscription, note).catch((error) =>
      messageOf(error?.cause ?? error),
    );
    if (typeof outcome === "number" && outcome < 300) return;
    if (outcome === 404 || outcome === 410)
      return void (await db.deleteFrom("push_subscriptions").where("endpoint", "=", endpoint).execute());
    const mayPass = typeof outcome === "string" || outcome === 429 || outcome >= 500;
    // The endpoint's path is a secret.
    if (!mayPass || attempt === ATTEMPTS)
      return log.warn(`${new URL(endpoint).origin} did not take a push notification: ${outcome}.`);
    await sleep(backoff(attempt, 1_000, 30_000), undefined, { ref: false });
    if (!(await subscriptionsOf(db, to)).some((current) => current.endpoint === endpoint)) return;
  }
}
