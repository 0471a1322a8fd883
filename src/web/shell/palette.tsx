import { Search } from "lucide-react";
import { type KeyboardEvent, use, useId, useState } from "react";
import { useLocation } from "wouter";
import { timeAgo } from "../../base/time.ts";
import { type Match, nameOf, type SessionSummary } from "../../protocol/records.ts";
import { linkTo } from "../chat/hit.tsx";
import { useHub } from "../data/hub.tsx";
import { hasWords, labelsOf, searchMachines } from "../data/lists.ts";
import { type Lists, useMethodQuery } from "../data/queries.ts";
import { Dialog } from "../ui/dialog.tsx";
import { type Option, OptionList } from "../ui/option-list.tsx";
import { type Overlay, ShowOverlay } from "../ui/page.tsx";
import { Stale } from "../ui/status.tsx";
import { MAIN_PAGES } from "./shortcuts.tsx";

const PER_GROUP = 8;
const CHATS_FOUND = 50;

/** An entry goes to a page, or opens an overlay. */
type Entry = Option & { href?: string; state?: unknown; overlay?: Overlay };

export function Palette({ machines, chats }: Lists) {
  const show = use(ShowOverlay);
  const [, navigate] = useLocation();
  const { user } = useHub().account;
  const [query, setQuery] = useState("");
  const [marked, setMarked] = useState(0);
  const listId = useId();
  const search = query.trim().slice(0, 200);
  // One more than is shown tells whether there are more.
  const found = useMethodQuery("chats.list", { search, limit: CHATS_FOUND + 1 }, { enabled: search !== "" });
  const stale = use(Stale);
  // Without the hub, the titles that this tab has can still be searched.
  const titlesOnly = search !== "" && (stale || found.error !== null);
  const searching = search !== "" && !titlesOnly && !found.current;
  const listed =
    search && !titlesOnly ? (found.data ?? []) : chats.filter(({ title }) => hasWords(title, search));

  function entryOf(chat: SessionSummary): Entry {
    const machine = machines.find(({ id }) => id === chat.machine);
    return {
      label: chat.title,
      description: [machine && nameOf(machine), timeAgo(chat.updated)].filter(Boolean).join(" · "),
      detail: chat.match && chat.match.snippet !== chat.title && <Snippet {...chat.match} />,
      ...linkTo(chat),
    };
  }

  const commands: Entry[] = [
    ...MAIN_PAGES.map(({ name, href }) => ({ label: `Go to ${name}`, href })),
    { label: "Add a machine", overlay: "add-machine" },
    { label: "Account and keys", href: "/account" },
    ...(user.admin ? [{ label: "Admin", href: "/admin" }] : []),
    { label: "Keyboard shortcuts", overlay: "shortcuts" },
    ...machines.flatMap((machine) =>
      search && machine.online
        ? { label: `New chat on ${nameOf(machine)}`, overlay: { newChatOn: machine } }
        : [],
    ),
  ];
  const groups: Record<string, Entry[]> = {
    Machines: (search ? searchMachines(machines, search) : []).map((machine) => ({
      label: nameOf(machine),
      description: [
        machine.name && machine.hostname,
        machine.online || stale ? labelsOf(machine).join(" ") : "offline",
      ]
        .filter(Boolean)
        .join(" · "),
      href: `/machines/${machine.id}`,
    })),
    Commands: commands.filter(({ label }) => hasWords(label, search)),
    Chats: listed
      .filter(({ title }) => title)
      .slice(0, search ? CHATS_FOUND : PER_GROUP)
      .map(entryOf),
  };
  const entries = Object.entries(groups).flatMap(([group, all]) =>
    (group === "Chats" ? all : all.slice(0, PER_GROUP)).map((entry) => ({ ...entry, group })),
  );
  const index = Math.min(marked, entries.length - 1);

  function take({ href, state, overlay }: Entry) {
    show(overlay);
    if (href) navigate(href, { state });
  }

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: entries.length - 1 }[event.key];
    const chosen = event.key === "Enter" && entries[index];
    if (event.nativeEvent.isComposing || (!step && !chosen)) return;
    event.preventDefault();
    if (chosen) take(chosen);
    else if (entries.length > 0) setMarked((index + (step ?? 0)) % entries.length);
  }

  return (
    <Dialog title="Search">
      <div className="flex items-center gap-2.5 border-b px-3.5">
        <Search className="size-4 shrink-0 text-muted" />
        <input
          role="combobox"
          aria-label="Search"
          aria-expanded={entries.length > 0}
          aria-controls={listId}
          aria-activedescendant={entries.length > 0 ? `${listId}-${index}` : undefined}
          placeholder="Search machines, chats and commands"
          className="h-12 min-w-0 flex-1 text-base outline-none placeholder:text-muted sm:text-sm"
          value={query}
          onChange={({ target }) => {
            setQuery(target.value);
            setMarked(0);
          }}
          onKeyDown={onKeyDown}
        />
      </div>
      {entries.length > 0 ? (
        <OptionList
          id={listId}
          label="Results"
          className="max-h-[60dvh]"
          entries={entries}
          index={index}
          onTake={take}
        />
      ) : (
        <p className="p-6 text-center text-muted">{searching ? "Searching…" : "Nothing matches."}</p>
      )}
      {search !== "" && listed.length > CHATS_FOUND && (
        <p role="status" className="border-t px-3.5 py-2 text-muted text-xs">
          Only the first {CHATS_FOUND} chats are shown. Add a word to find others.
        </p>
      )}
      {titlesOnly && (
        <p role="status" className="border-t px-3.5 py-2 text-warn text-xs">
          Only the titles of chats were searched. {found.error?.message ?? "The hub is not answering."}
        </p>
      )}
    </Dialog>
  );
}

function Snippet({ snippet, marks }: Match) {
  const cuts = [0, ...marks.flat(), snippet.length];
  return cuts.slice(1).map((end, at) => {
    const piece = snippet.slice(cuts[at], end);
    return at % 2 ? (
      <mark key={at} className="rounded-sm bg-accent/15 font-medium text-ink">
        {piece}
      </mark>
    ) : (
      piece
    );
  });
}
