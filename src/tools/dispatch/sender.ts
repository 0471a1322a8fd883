import type { ToolContext } from "../../agent/tool.ts";
import type { Attendant } from "../../client/funnel.ts";
import { place } from "../../client/merge-cards.ts";
import type { Mode } from "../../protocol/modes.ts";

/** Whoever sends a model's errands to other machines: a turn on this machine, or a call from an MCP client. */
export interface Sender extends Pick<ToolContext, "signal" | "emit" | "permit" | "nest"> {
  /** Absent: each machine's own. */
  mode?: Mode;
  attendant: Attendant;
}

/** A turn shows a target's cards in its chat. Windows answer them at the target, with the person's own credential. */
export function senderFor(context: ToolContext): Sender {
  const attendant: Attendant = {
    show(machine, session, card) {
      const placed = place({ id: machine.id, hostname: machine.hostname }, session, card);
      return context.relay({ machine: placed.machine, from: placed.session, card: placed.card });
    },
    unlock: async ({ id, hostname }) =>
      (await context.raise({ kind: "password", machine: { id, hostname } })).outcome === "allowed",
  };
  return { ...context, attendant };
}
