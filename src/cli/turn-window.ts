import type { TurnEvent } from "../client/turn-report.ts";
import type { CardEnd } from "../protocol/cards.ts";
import type { Target } from "../protocol/fleet.ts";
import type { Desk } from "./desk.ts";
import { printJson } from "./output/terminal.ts";
import { TurnPrinter } from "./output/turn-printer.ts";

/** Shows one turn at this terminal, and sets the exit code by how it ends. */
export function turnWindow(machine: Target, desk: Desk, json: boolean | undefined) {
  const printer = new TurnPrinter();
  const cards = new Map<string, (end: CardEnd) => void>();
  let typedCall: string | undefined;
  return {
    onEvent(event: TurnEvent): void {
      if (!json) printer.show(event);
      else if (event.type !== "output") printJson(event);
      if (event.type === "card") cards.set(event.id, desk.show(machine, event.session, event));
      if (event.type === "card_end") cards.get(event.id)?.(event);
      if (event.type === "tool_start" && event.typed) typedCall = event.id;
      const ends = event.type === "done" || (event.type === "tool_end" && event.id === typedCall);
      if (ends && event.status !== "ok") process.exitCode = 1;
    },
    close(): void {
      printer.endLine();
      desk.close();
    },
  };
}

/** The first Ctrl-C stops the work on the machine. A second leaves without waiting for that. */
export function interruption(): AbortSignal {
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => stop.abort());
  return stop.signal;
}
