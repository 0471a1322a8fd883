import * as z from "zod";
import { Nothing, type Route } from "./route.ts";

/** What a push carries, encrypted for one browser. */
export interface Note {
  title: string;
  body: string;
  /** The page to open, relative to the hub's URL. */
  page: string;
  /** A later note with the same tag takes this one's place. */
  tag: string;
}

/** A P-256 point of 65 bytes and a secret of 16, in base64url (RFC 8291). */
export const BrowserKeys = z.object({
  p256dh: z.string().regex(/^[\w-]{87}=?$/),
  auth: z.string().regex(/^[\w-]{22}(==)?$/),
});

export const PUSH_ROUTES = {
  "push.get": {
    method: "GET",
    path: "api/v1/push",
    access: "person",
    summary: "Give the hub's Web Push key, and this browser's subscription. Not for API keys.",
    input: Nothing,
    output: z.object({
      key: z.string().describe("The public VAPID key, in base64url"),
      endpoint: z.string().nullable().describe("Null: nothing is pushed to this sign-in"),
    }),
  },
  "push.subscribe": {
    method: "PUT",
    path: "api/v1/push",
    access: "person",
    summary: "Push to this browser until its sign-in ends. Not for API keys.",
    input: z.object({ endpoint: z.string().max(2_000), keys: BrowserKeys }),
    output: Nothing,
  },
  "push.unsubscribe": {
    method: "DELETE",
    path: "api/v1/push",
    access: "person",
    summary: "Stop pushing to this browser. Not for API keys.",
    input: Nothing,
    output: Nothing,
  },
} as const satisfies Record<string, Route>;
