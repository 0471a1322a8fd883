import { useMutation } from "@tanstack/react-query";
import { randomId } from "../../base/ids.ts";
import type { Placed } from "../../client/cards.ts";
import { deliver } from "../../client/deliver.ts";
import type { Answer } from "../../protocol/cards.ts";
import { useHub } from "../data/hub.tsx";

export type Answering = ReturnType<typeof useAnswer>;

/** Sends one answer to each of these cards, at the machine that raised it. */
export function useAnswer(cards: readonly Pick<Placed, "session" | "card">[]) {
  const { connection } = useHub();
  const { mutate, isPending, error } = useMutation({
    mutationFn: (answer: Answer) =>
      Promise.all(
        cards.map(({ session, card }) =>
          deliver(connection, "card.answer", { session, id: randomId(), card: card.id, ...answer }),
        ),
      ),
    meta: { skipRefresh: true },
  });
  return { busy: isPending || cards.length === 0, error, send: mutate };
}
