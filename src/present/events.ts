import { duration } from "../base/time.ts";
import type { EventOf, Mention, ToolStatus, Upload } from "../protocol/events.ts";
import { formatBytes } from "../protocol/messages.ts";
import type { Confinement, Scope } from "../protocol/policy.ts";

export const CONFINEMENT_LABELS: Record<Confinement, string> = {
  none: "unconfined",
  roots: "sandboxed to the roots",
  "read-only": "sandboxed",
};

export const TOOL_ENDINGS: Record<Exclude<ToolStatus, "ok">, string> = {
  error: "Failed",
  denied: "Denied",
  cancelled: "Stopped",
  unknown: "Outcome unknown",
};

export const INTERRUPTED = "Interrupted: Farhand stopped on the machine during this turn.";

export function describeSettings(event: Omit<EventOf<"settings">, "at">): string {
  const { by, mode, lowered, model, effort } = event;
  const changes = [
    mode && `${mode} mode`,
    model === null ? "the machine's own model" : model,
    effort === null ? "the provider's own effort" : effort && `${effort} effort`,
  ].filter(Boolean);
  const why = lowered ? ` It was lowered from ${lowered.from}: ${lowered.reason}` : "";
  return `${by.name} switched to ${changes.join(" and ")}.${why}`;
}

export const COMPACTED = "The conversation so far was summarised, to free context.";

/** What came with a message, one line each. `problem`: the model did not get it. */
export function describeAttached({
  attachments = [],
  mentions = [],
}: {
  attachments?: (Upload & { problem?: string })[];
  mentions?: Mention[];
}) {
  return [
    ...mentions.map(({ path, problem }) => ({ label: `@${path}`, problem })),
    ...attachments.map(({ name, bytes, problem }) => ({ label: `${name} (${formatBytes(bytes)})`, problem })),
  ];
}

export function describeRetry({ message, delay_ms }: EventOf<"retry">): string {
  return `${message} Trying again in ${duration(delay_ms)}.`;
}

export function describeScope(scope: Scope): string {
  return scope === "system"
    ? "the whole machine is in view; outside the roots, private files and changes need approval"
    : "only the roots and the read roots are in view";
}
