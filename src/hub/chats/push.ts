import type { VapidKeys } from "web-push";
import * as z from "zod";
import { backoff, pause } from "../../base/async.ts";
import { isKind, messageOf } from "../../base/errors.ts";
import { isLoopback } from "../../base/loopback.ts";
import { BrowserKeys, type Note } from "../../protocol/routes/account.ts";
import { findMember } from "../auth/users.ts";
import type { HubContext } from "../context/context.ts";
import type { Site } from "../context/site.ts";
import { deleteRows } from "../store/rows.ts";
import { readSetting, writeSetting } from "../store/settings.ts";
import type { Db, Tables } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";

const ATTEMPTS = 6;

const POST_MS = 15_000;
/** How long the service keeps a note for a browser that is off. */
const LIFETIME_SECONDS = 24 * 60 * 60;
/** A push holds 4 kB, and a character can take six bytes in JSON. */
const TEXT_LENGTH = 200;

/** The push services of Chrome, of Chromium's other channels, and of Firefox, Safari and Edge. */
const KNOWN_HOSTS = [
  /^fcm\.googleapis\.com$/,
  /^jmt17\.google\.com$/,
  /^updates\.push\.services\.mozilla\.com$/,
  /^[a-z0-9-]+\.push\.apple\.com$/,
  /^[a-z0-9-]+\.notify\.windows\.com$/,
];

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

/** Says that something waits in the inbox. Each such note takes the place of the last. */
export function notifyOfInbox(hub: HubContext, to: Recipient, title: string): void {
  notify(hub, to, { title, body: "It waits for you in the inbox.", page: "inbox", tag: "inbox" });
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

/** Posts a note, with retries. One that arrives twice is harmless, since its tag makes it replace the first. */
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
      return void (await deleteRows(db, "push_subscriptions", { endpoint }));
    const isTransient = typeof outcome === "string" || outcome === 429 || outcome >= 500;
    // The endpoint's path is a secret.
    if (!isTransient || attempt === ATTEMPTS)
      return log.warn(`${new URL(endpoint).origin} did not take a push notification: ${outcome}.`);
    await pause(backoff(attempt, 1_000, 30_000), hub.closed);
    if (hub.closed.aborted) return;
    if (!(await subscriptionsOf(db, to)).some((current) => current.endpoint === endpoint)) return;
  }
}

/** Encrypts a note for one browser and hands it to that browser's push service. Gives the HTTP status. */
async function postNote(
  site: Site,
  signer: VapidKeys,
  { endpoint, keys }: Subscription,
  note: Note,
): Promise<number> {
  const { generateRequestDetails } = await import("web-push");
  const { headers, body } = generateRequestDetails(
    { endpoint, keys: BrowserKeys.parse(JSON.parse(keys)) },
    JSON.stringify({ ...note, title: shorten(note.title), body: shorten(note.body) }),
    { TTL: LIFETIME_SECONDS, urgency: "high", vapidDetails: { ...signer, subject: contactOf(site) } },
  );
  const response = await fetch(endpoint, {
    method: "POST",
    headers,
    body,
    // A redirect could lead anywhere.
    redirect: "manual",
    signal: AbortSignal.timeout(POST_MS),
  });
  await response.body?.cancel();
  return response.status;
}

function shorten(text: string): string {
  return text.length > TEXT_LENGTH ? `${text.slice(0, TEXT_LENGTH).toWellFormed()}…` : text;
}

/** VAPID wants an https: or mailto: contact, and Apple refuses one at localhost. */
function contactOf({ sharedUrl = "" }: Site): string {
  const url = URL.parse(sharedUrl);
  return url?.protocol === "https:" && !isLoopback(url.hostname) ? url.origin : "mailto:farhand@example.com";
}

/** Whether the hub may post to an endpoint. A user chooses it, and could otherwise reach anything on the hub's network. */
export function isPushService(endpoint: string, listed = process.env.FARHAND_PUSH_ORIGINS ?? ""): boolean {
  const url = URL.parse(endpoint);
  if (!url || url.username || url.password || !/^https?:$/.test(url.protocol)) return false;
  if (url.protocol === "https:" && KNOWN_HOSTS.some((known) => known.test(url.host))) return true;
  return listed.split(/[\s,]+/).some((origin) => URL.parse(origin)?.origin === url.origin);
}

const StoredKeys = z.object({ publicKey: z.string(), sealed: z.string() });

/** The pair that the hub signs its pushes with (RFC 8292). It is made on first use. */
export async function pushKeys(hub: HubContext): Promise<VapidKeys> {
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

/** Undefined: no pair is stored, or it was sealed with another secret. */
async function readKeys(db: Db, { vault }: HubContext): Promise<VapidKeys | undefined> {
  const setting = await readSetting(db, "push_keys");
  if (!setting) return undefined;
  const { publicKey, sealed } = StoredKeys.parse(JSON.parse(setting));
  try {
    return { publicKey, privateKey: vault.open(sealed) };
  } catch (error) {
    if (isKind(error, "config")) return undefined;
    throw error;
  }
}
