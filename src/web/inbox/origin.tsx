import { Link, useLocation } from "wouter";
import type { CardGroup } from "../../client/cards.ts";
import { useMachineNames } from "../cards/machine-names.ts";
import { useHub } from "../data/hub.tsx";
import { type Lists, useMethodQuery } from "../data/queries.ts";
import { Menu, MenuItem } from "../ui/menu.tsx";

const LINK = "text-muted underline underline-offset-2";

/** Whose work a card is for, and the way to its chat, or to each machine's. */
export function Origin({ alike, chats }: { alike: CardGroup; chats: Lists["chats"] }) {
  const { user } = useHub().account;
  const { name } = useMachineNames();
  const [, navigate] = useLocation();
  const [{ card, session }] = alike;
  const listed = chats.find(({ id }) => id === session);
  // A fan-out's chats are not listed. The hub gives none for a bare command, or for a chat that is someone else's.
  const { data: asked } = useMethodQuery("chats.list", { id: session }, { enabled: !listed });
  const chat = listed ?? asked?.find(({ id }) => id === session);
  return (
    <>
      {"caller" in card && card.caller.id !== user.id && (
        <span className="text-muted">for {card.caller.name}</span>
      )}
      {/* The link has its room before it is known, so that it moves no button when it comes. */}
      <span className="flex min-w-20 flex-1 justify-end">
        {chat && alike.length === 1 && (
          <Link href={`/chats/${session}`} className={`truncate ${LINK}`}>
            {chat.title || "Its chat"}
          </Link>
        )}
        {chat && alike.length > 1 && (
          <Menu
            align="end"
            trigger={
              <button type="button" className={LINK}>
                Their chats
              </button>
            }
          >
            {alike.map((placed) => (
              <MenuItem key={placed.card.id} onClick={() => navigate(`/chats/${placed.session}`)}>
                {name(placed.machine)}
              </MenuItem>
            ))}
          </Menu>
        )}
      </span>
    </>
  );
}
