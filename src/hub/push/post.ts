import { isLoopback } from "../../base/loopback.ts";
import { BrowserKeys, type Note } from "../../protocol/routes/push.ts";
import type { Site } from "../site.ts";
import type { Tables } from "../store/tables.ts";
import type { PushKeys } from "./keys.ts";

const PATIENCE_MS = 15_000;
/** How long the service keeps a note for a browser that is off. */
const LIFETIME_SECONDS = 24 * 60 * 60;
/** A push holds 4 kB, and a character can take six bytes in JSON. */
const TEXT_LENGTH = 200;

/** Encrypts a note for one browser and hands it to that browser's push service. Gives the HTTP status. */
export async function postNote(
  site: Site,
  signer: PushKeys,
  { endpoint, keys }: Tables["push_subscriptions"],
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
    signal: AbortSignal.timeout(PATIENCE_MS),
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
