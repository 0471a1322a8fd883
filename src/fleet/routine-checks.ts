import { FarhandError } from "../base/errors.ts";
import { describeCompletions } from "./targets.ts";
import type { Nameable } from "./targets-index.ts";

// The checks of a new schedule or trigger that the hub and the web app's form both make.

/** Throws unless the list resolves, with no name that is only the start of its machine's. */
export function checkWholeNames(
  machines: readonly Nameable[],
  list: string,
  kind: "schedule" | "trigger",
): void {
  const [completion] = describeCompletions(machines, list);
  if (completion)
    throw new FarhandError(
      "invalid",
      `${completion} A ${kind} needs whole names, since it looks them up each time.`,
    );
}

export function parseWebhook(address: string): URL {
  const url = URL.canParse(address) && new URL(address);
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw new FarhandError(
    "invalid",
    "A webhook's address must start with https:// or http://, and have no user name in it.",
  );
}
