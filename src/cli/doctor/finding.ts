import { messageOf } from "../../base/errors.ts";

/** `warn`: something is missing that not every machine needs. `fail`: work here will not succeed. */
export type Finding =
  { status: "ok"; message: string } | { status: "warn" | "fail"; message: string; fix: string };

export const PATIENCE_MS = 10_000;

export function ok(message: string): Finding {
  return { status: "ok", message };
}

export function warn(message: string, fix: string): Finding {
  return { status: "warn", message, fix };
}

export function fail(cause: unknown, fix: string): Finding {
  return { status: "fail", message: messageOf(cause), fix };
}
