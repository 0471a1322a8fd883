import { FarhandError } from "../../base/errors.ts";

/** The database failed, and not the caller or a machine. */
export class StoreError extends FarhandError {}

export function unreachable(cause: unknown): StoreError {
  return new StoreError("offline", "The hub can't reach its database right now. Try again shortly.", {
    cause,
  });
}

export function diskFull(cause: unknown): StoreError {
  const message =
    "The disk that holds the hub's database is full, so this was not done. It works again once there is room.";
  return new StoreError("internal", message, { cause });
}

/** The hub logs an outage once, so those who meet it need not. */
export function isOutage(error: unknown): error is StoreError {
  return error instanceof StoreError && error.kind !== "conflict";
}

/** A constraint caught what a check just before it could not see yet. */
export function overtaken(cause: unknown): StoreError {
  return new StoreError("conflict", "Someone else changed this at the same moment. Try again.", { cause });
}

/** PostgreSQL refuses text that holds a NUL, and SQLite's driver cuts it short there. */
export function storable<Value>(value: Value): Value | string {
  return typeof value === "string" && value.includes("\0") ? value.replaceAll("\0", "\uFFFD") : value;
}
