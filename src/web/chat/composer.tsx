import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ArrowUp, CircleStop } from "lucide-react";
import {
  type KeyboardEvent,
  type ReactNode,
  type SyntheticEvent,
  useEffect,
  useId,
  useRef,
  useState,
} from "react";
import { flushSync } from "react-dom";
import { messageOf } from "../../base/errors.ts";
import { CLIENT_COMMANDS, type Draft, type Suggestion, suggest } from "../../client/completion.ts";
import type { LocalAttachment } from "../../client/session.ts";
import { checkAttachments, typedCommand } from "../../protocol/messages.ts";
import type { Params } from "../../protocol/methods.ts";
import type { DraftStore } from "../data/drafts.ts";
import { useHub } from "../data/hub.tsx";
import { useStore } from "../data/store.ts";
import { Button } from "../ui/button.tsx";
import { OptionList } from "../ui/option-list.tsx";
import { Notice } from "../ui/status.tsx";
import { AttachButton, AttachedFiles, attachmentOf, withFiles } from "./composer-controls.tsx";

/** Safari ends a composition before it reports the Enter that confirmed it, and marks that key so. */
const INPUT_METHOD_KEY = 229;

type Place = Params<"commands.list">;

interface Props {
  hostname: string;
  place: Place;
  store: DraftStore;
  /** True if the text was one of the app's own commands. Throwing, here or in `onSend`, keeps the draft. */
  onCommand(text: string): boolean;
  onSend(text: string, files: LocalAttachment[]): void;
  /** Absent: no turn is running. */
  onStop?(): void;
  /** The controls under the text. */
  children: ReactNode;
}

export function Composer({ hostname, place, store, onCommand, onSend, onStop, children }: Props) {
  const [draft, setDraft] = useState<Draft>({ text: store.get().text, cursor: 0 });
  useEffect(() => store.change({ text: draft.text }), [store, draft.text]);
  const { clips } = useStore(store);
  const [picked, setPicked] = useState<LocalAttachment[]>([]);
  const files = [...clips.map(attachmentOf), ...picked];
  const [problem, setProblem] = useState<string>();
  const box = useRef<HTMLTextAreaElement>(null);
  const menu = useSuggestions(place, draft);
  const menuId = useId();
  const menuOpen = menu.entries.length > 0;
  const isCommand = typedCommand(draft.text) !== undefined;
  const blank = draft.text.trim() === "" && files.length === 0;

  function attempt(work: () => void) {
    try {
      work();
      setProblem(undefined);
    } catch (error) {
      setProblem(messageOf(error));
    }
  }

  function send(text: string) {
    if (blank) return;
    attempt(() => {
      if (!onCommand(text)) {
        checkAttachments(files);
        onSend(text, files);
        setPicked([]);
        store.change({ clips: [] });
      }
      setDraft({ text: "", cursor: 0 });
    });
  }

  function take({ text, cursor }: Suggestion) {
    flushSync(() => setDraft({ text, cursor }));
    box.current?.setSelectionRange(cursor, cursor);
  }

  function attach(added: FileList, event?: SyntheticEvent) {
    if (added.length === 0) return;
    event?.preventDefault();
    attempt(() => setPicked(withFiles(files, added).slice(clips.length)));
  }

  function remove(id: string) {
    setPicked(picked.filter((file) => file.id !== id));
    store.change({ clips: clips.filter((clip) => clip.id !== id) });
  }

  function follow({
    currentTarget: { value: text, selectionStart: cursor },
  }: SyntheticEvent<HTMLTextAreaElement>) {
    if (text !== draft.text) setProblem(undefined);
    setDraft((now) => (now.text === text && now.cursor === cursor ? now : { text, cursor }));
  }

  /** Tracks only the cursor: a select event can fire with the Enter that sends, while the box still holds the text. */
  function followCursor({
    currentTarget: { value, selectionStart: cursor },
  }: SyntheticEvent<HTMLTextAreaElement>) {
    setDraft((now) => (now.text === value && now.cursor !== cursor ? { ...now, cursor } : now));
  }

  function onKeyDown(event: KeyboardEvent) {
    const { key, shiftKey, keyCode, nativeEvent } = event;
    const { chosen } = menu;
    if (nativeEvent.isComposing || keyCode === INPUT_METHOD_KEY || shiftKey) return;
    if (key === "Escape") (menuOpen ? menu.close : onStop)?.();
    else if (menuOpen && (key === "ArrowDown" || key === "ArrowUp")) menu.move(key === "ArrowDown" ? 1 : -1);
    else if (chosen && (key === "Tab" || (key === "Enter" && !chosen.sends))) take(chosen);
    else if (key === "Enter") send(chosen?.text.trimEnd() ?? draft.text);
    else return;
    event.preventDefault();
  }

  return (
    <>
      {problem && <Notice tone="error">{problem}</Notice>}
      {isCommand && (
        <p className="px-1 text-muted text-xs">This runs on {hostname} as you type it, with no model.</p>
      )}
      <fieldset
        aria-label="Composer"
        className="relative min-w-0 space-y-1 rounded-xl border bg-raised p-2 shadow-xs focus-within:border-accent"
        onDragOver={(event) => event.dataTransfer.types.includes("Files") && event.preventDefault()}
        onDrop={(event) => attach(event.dataTransfer.files, event)}
      >
        {menuOpen && (
          <OptionList
            id={menuId}
            label="Suggestions"
            className="absolute inset-x-0 bottom-full z-10 mb-1.5 max-h-[min(24rem,50dvh)] rounded-xl border bg-raised shadow-lg"
            entries={menu.entries}
            index={menu.index}
            onTake={take}
          />
        )}
        <AttachedFiles files={files} onRemove={remove} />
        <textarea
          ref={box}
          aria-label="Message"
          aria-autocomplete="list"
          aria-controls={menuOpen ? menuId : undefined}
          aria-activedescendant={menuOpen ? `${menuId}-${menu.index}` : undefined}
          placeholder={`Message ${hostname}`}
          rows={1}
          // biome-ignore lint/a11y/noAutofocus: writing is what this page is for
          autoFocus
          className={`field-sizing-content block max-h-56 w-full resize-none px-1.5 py-1 text-base outline-none placeholder:text-muted sm:text-sm ${isCommand ? "font-mono" : ""}`}
          value={draft.text}
          onChange={follow}
          onSelect={followCursor}
          onBlur={menu.close}
          onKeyDown={onKeyDown}
          // An office program puts a picture of copied text beside the text itself.
          onPaste={(event) =>
            event.clipboardData.types.includes("text/rtf") || attach(event.clipboardData.files, event)
          }
        />
        <div className="flex items-center gap-1">
          <AttachButton onFiles={attach} />
          <div className="flex min-w-0 flex-1 items-center">{children}</div>
          {onStop && <Button icon={CircleStop} label="Stop" onClick={onStop} />}
          <Button
            look="primary"
            icon={ArrowUp}
            label="Send"
            disabled={blank}
            onClick={() => send(draft.text)}
          />
        </div>
      </fieldset>
    </>
  );
}

/** The menu for a draft. The last one stays up until the next comes, but only a current one has a `chosen` entry. */
function useSuggestions(place: Place, draft: Draft) {
  const { connection } = useHub();
  const { data, isPlaceholderData } = useQuery({
    queryKey: ["suggestions", place, draft],
    queryFn: () => suggest(connection, place, CLIENT_COMMANDS, draft),
    placeholderData: keepPreviousData,
    // A refresh could change the entry that Enter is about to take.
    meta: { once: true },
  });
  // What the person has done in one list of suggestions. The next list starts afresh.
  const [state, setState] = useState<{ list?: Suggestion[]; index?: number; closed?: boolean }>({});
  const { index = 0, closed = false } = state.list === data ? state : {};
  const entries = (!closed && data) || [];
  return {
    entries,
    index,
    chosen: isPlaceholderData ? undefined : entries[index],
    move: (step: number) => setState({ list: data, index: (index + step + entries.length) % entries.length }),
    close: () => setState({ list: data, closed: true }),
  };
}
