import { useEffect, useState } from "react";
import type { Result } from "../../protocol/api.ts";
import { useHubView, useServices } from "../live/context.tsx";
import { Approval } from "./approval.tsx";

/** For an approver: the cards that other people's chats on this machine have for them. */
export function OthersCards({ machine }: { machine: string }) {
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
      card.caller.id !== account.user.id && (
        <Approval key={card.id} session={session} card={card} approver foreign />
      ),
  );
}
