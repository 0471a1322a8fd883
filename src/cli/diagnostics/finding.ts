import { messageOf } from "../../base/errors.ts";
import { Damage } from "../../platform/damage.ts";

/** `warn`: something is missing that not every machine needs. `fail`: work here will not succeed. */
export type Finding =
  { status: "ok"; message: string } | { status: "warn" | "fail"; message: string; fix: string };

export function ok(message: string): Finding {
  return { status: "ok", message };
}

export function warn(message: string, fix: string): Finding {
  return { status: "warn", message, fix };
}

/** A damaged file brings its own fix. */
export function fail(cause: unknown, fix: string): Finding {
  return cause instanceof Damage
    ? damaged("fail", cause)
    : { status: "fail", message: messageOf(cause), fix };
}

export function damaged(status: "warn" | "fail", { path, state, step }: Damage): Finding {
  return { status, message: `${path} ${state}.`, fix: step };
}
