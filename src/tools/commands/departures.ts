import type { Departure } from "../../platform/processes/shell.ts";

const MAX_NAMED = 8;
const MAX_NAME_LENGTH = 200;

/** Says how a sandboxed command's result may differ from the true one. Undefined: it doesn't. */
export function describeDepartures(departures: readonly Departure[]): string | undefined {
  const unopened = departures.flatMap((found) => (found.type === "unopened" ? found.path : []));
  const refused = departures.flatMap((found) => (found.type === "refused" ? found.refusal.action : []));
  const sentences = [
    ...departures.map(
      (found) =>
        (found.type === "stopped" &&
          `Cut short: the sandbox stopped it when it tried to ${found.refusal.action}.`) ||
        (found.type === "lost" && `Cut short: the sandbox failed (${found.why}).`),
    ),
    refused.length > 0 && `The sandbox did not let it ${some(refused, "; ")}, and it went on without.`,
    unopened.length > 0 &&
      `The sandbox did not let it open ${some(unopened, ", ")}, so this may be incomplete. ` +
        "Naming such a file in a plain command like cat asks for approval, or says why it is closed.",
  ];
  return sentences.filter(Boolean).join(" ") || undefined;
}

function some(names: string[], separator: string): string {
  const shown = names.slice(0, MAX_NAMED).map((name) => name.slice(0, MAX_NAME_LENGTH));
  return shown.join(separator) + (names.length > MAX_NAMED ? " and more" : "");
}
