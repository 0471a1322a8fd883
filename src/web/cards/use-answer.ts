import { randomId } from "../../base/ids.ts";
import type { Placed } from "../../client/cards.ts";
import { deliver } from "../../client/deliver.ts";
import type { Answer } from "../../protocol/cards.ts";
import { useServices } from "../live/context.tsx";
import { useAction } from "../ui/use-action.ts";

export type Answering = ReturnType<typeof useAnswer>;

/** Sends one answer to each of these cards, at the machine that raised it. */
export function useAnswer(cards: readonly Pick<Placed, "session" | "card">[]) {
  const { connection } = useServices().hub;
  const { busy, problem, run } = useAction();
  const send = (answer: Answer) =>
    run(() =>
      Promise.all(
        cards.map(({ session, card }) =>
          deliver(connection, "card.answer", { session, id: randomId(), card: card.id, ...answer }),
        ),
      ),
    );
  return { busy: busy || cards.length === 0, problem, send };
}
