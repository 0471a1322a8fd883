import { Fragment, useEffect, useState } from "react";
import { type Draft, type Suggestion, suggest, WINDOW_COMMANDS } from "../../client/completion.ts";
import type { Params } from "../../protocol/api.ts";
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

interface Props {
  id: string;
  entries: Suggestion[];
  index: number;
  onTake(entry: Suggestion): void;
}

export function SuggestionList({ id, entries, index, onTake }: Props) {
  return (
    <div
      id={id}
      role="listbox"
      aria-label="Suggestions"
      className="absolute inset-x-0 bottom-full z-10 mb-1.5 max-h-96 overflow-y-auto rounded-xl border bg-raised p-1 text-[13px] shadow-lg"
    >
      {entries.map((entry, at) => (
        <Fragment key={entry.label}>
          {entry.group !== entries[at - 1]?.group && (
            <p className="px-2 pt-2 pb-1 font-medium text-muted text-xs">{entry.group}</p>
          )}
          <div
            id={`${id}-${at}`}
            role="option"
            tabIndex={-1}
            aria-selected={at === index}
            ref={at === index ? reveal : undefined}
            className="flex cursor-pointer gap-3 rounded-md px-2 py-1.5 hover:bg-wash aria-selected:bg-wash"
            onMouseDown={(event) => {
              // The composer keeps the focus.
              event.preventDefault();
              onTake(entry);
            }}
          >
            <span className="max-w-full shrink-0 truncate font-medium">{entry.label}</span>
            <span className="truncate text-muted">{entry.description}</span>
          </div>
        </Fragment>
      ))}
    </div>
  );
}

function reveal(option: HTMLElement | null): void {
  option?.scrollIntoView({ block: "nearest" });
}
