import { useEffect, useState } from "react";
import { type Draft, type Suggestion, suggest, WINDOW_COMMANDS } from "../../client/completion.ts";
import type { Params } from "../../protocol/methods.ts";
import { useServices } from "../live/context.tsx";

export type Place = Params<"commands.list">;

/** The menu for a draft. The last one stays up until the next comes, but only a current one has a `chosen` entry. */
export function useSuggestions({ machine, session }: Place, draft: Draft) {
  const { connection } = useServices().hub;
  const [menu, setMenu] = useState<{ draft?: Draft; entries: Suggestion[]; index: number }>({
    entries: [],
    index: 0,
  });
  useEffect(() => {
    let wanted = true;
    void suggest(connection, { machine, session }, WINDOW_COMMANDS, draft).then(
      (entries) => wanted && setMenu({ draft, entries, index: 0 }),
    );
    return () => {
      wanted = false;
    };
  }, [connection, machine, session, draft]);
  const { entries, index } = menu;
  return {
    entries,
    index,
    chosen: menu.draft === draft ? entries[index] : undefined,
    move: (step: number) => setMenu({ ...menu, index: (index + step + entries.length) % entries.length }),
    close: () => setMenu({ entries: [], index: 0 }),
  };
}
