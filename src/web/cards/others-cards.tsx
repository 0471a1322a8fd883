import { useEffect, useState } from "react";
import type { ApprovalCard } from "../../protocol/cards.ts";
import type { Result } from "../../protocol/methods.ts";
import { useHubView, useServices } from "../live/context.tsx";
import { Approval } from "./approval.tsx";
import { useAnswer } from "./use-answer.ts";

/** For an approver: the cards on this machine that are in no chat of theirs, nor in the one that is `shown`. */
export function OthersCards({ machine, shown }: { machine: string; shown?: string }) {
  const { connection } = useServices().hub;
  const { account, lists } = useHubView();
  const [waiting, setWaiting] = useState<Result<"cards.list">>([]);
  useEffect(() => {
    // A machine that can't be asked has no card that could be answered.
    if (lists) connection.call("cards.list", { machine }).then(setWaiting, () => setWaiting([]));
  }, [connection, machine, lists]);
  return waiting.map(
    ({ session, card }) =>
      card.kind === "approval" &&
      session !== shown &&
      (card.caller.id !== account.user.id || !lists?.chats.some(({ id }) => id === session)) && (
        <ForeignCard key={card.id} session={session} card={card} />
      ),
  );
}

function ForeignCard({ session, card }: { session: string; card: ApprovalCard }) {
  return <Approval card={card} answering={useAnswer([{ session, card }])} approver foreign />;
}
