import { deliver } from "../../client/deliver.ts";
import type { Answer, Card } from "../../protocol/cards.ts";
import { randomId } from "../../protocol/ids.ts";
import { useServices } from "../live/context.tsx";
import { useAction } from "../ui/use-action.ts";

export function useAnswer(session: string, card: Card) {
  const { connection } = useServices().hub;
  const { busy, problem, run } = useAction();
  const send = (answer: Answer) =>
    run(() => deliver(connection, "card.answer", { session, id: randomId(), card: card.id, ...answer }));
  return { busy, problem, send };
}
