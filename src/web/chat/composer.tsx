import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ArrowUp, CircleStop } from "lucide-react";
import { type KeyboardEvent, type ReactNode, type SyntheticEvent, useId, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { messageOf } from "../../base/errors.ts";
import { CLIENT_COMMANDS, type Draft, type Suggestion, suggest } from "../../client/completion.ts";
import type { Upload } from "../../protocol/events.ts";
import { checkAttachments, typedCommand } from "../../protocol/messages.ts";
import type { Params } from "../../protocol/methods.ts";
import type { DraftStore } from "../data/drafts.ts";
import { useHub } from "../data/hub.tsx";
import { dropFiles, saveFile } from "../data/saved-files.ts";
import { useStore } from "../data/store.ts";
import { Button } from "../ui/button.tsx";
import { OptionList } from "../ui/option-list.tsx";
import { Notice } from "../ui/status.tsx";
import { AttachButton, AttachedFiles, attachmentOf, pickedFile } from "./composer-controls.tsx";
import { FileDrop } from "./file-drop.tsx";

/** Safari ends a composition before it reports the Enter that confirmed it, and marks that key so. */
const INPUT_METHOD_KEY = 229;

type Place = Params<"commands.list">;

interface Props {
  hostname: string;
  place: Place;
  store: DraftStore;
  /** Takes the whole draft, and puts back what it does not use. Throwing keeps the draft. */
  onSend(text: string, attachments: Upload[]): void;
  /** Absent: no turn is running. */
  onStop?(): void;
  /** The controls under the text. */
  children: ReactNode;
}

export function Composer({ hostname, place, store, onSend, onStop, children }: Props) {
  const { text, clips, files } = useStore(store);
  const attachments = [...clips.map(attachmentOf), ...files];
  // The draft as it was last typed. Only typing opens the menu, so that Enter on a draft that is being read sends it.
  const [typed, setTyped] = useState<Draft>();
  const [problem, setProblem] = useState<string>();
  const box = useRef<HTMLTextAreaElement>(null);
  const menu = useSuggestions(place, typed?.text === text ? typed : undefined);
  const menuId = useId();
  const menuOpen = menu.entries.length > 0;
  const isCommand = typedCommand(text) !== undefined;
  const blank = text.trim() === "" && attachments.length === 0;

  function attempt(work: () => void) {
    try {
      work();
      setProblem(undefined);
    } catch (error) {
      setProblem(messageOf(error));
    }
  }

  function send(written: string) {
    if (blank) return;
    attempt(() => {
      checkAttachments(attachments);
      for (const clip of clips) void saveFile(attachmentOf(clip));
      store.finish();
      try {
        onSend(
          written,
          attachments.map(({ id, name, bytes }) => ({ id, name, bytes })),
        );
      } catch (error) {
        store.change({ text, clips, files });
        throw error;
      }
    });
  }

  function type(draft: Draft) {
    store.change({ text: draft.text });
    setTyped(draft);
    setProblem(undefined);
  }

  function take({ text, cursor }: Suggestion) {
    flushSync(() => type({ text, cursor }));
    box.current?.setSelectionRange(cursor, cursor);
  }

  function attach(added: FileList, event?: SyntheticEvent) {
    if (added.length === 0) return;
    event?.preventDefault();
    attempt(() => {
      const picked = Array.from(added, pickedFile);
      checkAttachments([...attachments, ...picked]);
      for (const file of picked) void saveFile(file);
      store.change({ files: [...files, ...picked.map(({ content: _content, ...upload }) => upload)] });
    });
  }

  function remove(id: string) {
    const others = (one: { id: string }) => one.id !== id;
    store.change({ clips: clips.filter(others), files: files.filter(others) });
    dropFiles([{ id }]);
  }

  function forgetIfMoved() {
    if (typed?.cursor !== box.current?.selectionStart) setTyped(undefined);
  }

  function onKeyDown(event: KeyboardEvent) {
    const { key, shiftKey, ctrlKey, metaKey, keyCode, nativeEvent } = event;
    const chosen = typed?.cursor === box.current?.selectionStart ? menu.chosen : undefined;
    // A phone's keyboard has no Shift+Enter, so there Enter starts a line and the button sends.
    const sends = key === "Enter" && (ctrlKey || metaKey || !matchMedia("(pointer: coarse)").matches);
    if (nativeEvent.isComposing || keyCode === INPUT_METHOD_KEY || shiftKey) return;
    if (key === "Escape") (menuOpen ? menu.close : onStop)?.();
    else if (menuOpen && (key === "ArrowDown" || key === "ArrowUp")) menu.move(key === "ArrowDown" ? 1 : -1);
    else if (chosen && (key === "Tab" || (key === "Enter" && !chosen.sends))) take(chosen);
    else if (sends) send(chosen?.text.trimEnd() ?? text);
    else return;
    event.preventDefault();
  }

  return (
    <>
      <FileDrop onFiles={attach} onRefused={setProblem} />
      {problem && <Notice tone="error">{problem}</Notice>}
      {isCommand && (
        <p className="px-1 text-muted text-xs">This runs on {hostname} as you type it, with no model.</p>
      )}
      <fieldset
        aria-label="Composer"
        className="relative min-w-0 space-y-1 rounded-xl border bg-raised p-2 shadow-xs focus-within:border-accent"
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
        <AttachedFiles files={attachments} onRemove={remove} />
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
          value={text}
          onChange={({ target }) => type({ text: target.value, cursor: target.selectionStart })}
          // Not `onSelect`: React stops reporting that once a closing dialog has given the focus back.
          onKeyUp={forgetIfMoved}
          onClick={forgetIfMoved}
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
          <Button look="primary" icon={ArrowUp} label="Send" disabled={blank} onClick={() => send(text)} />
        </div>
      </fieldset>
    </>
  );
}

/** The menu for a draft. The last one stays up until the next comes, but only a current one has a `chosen` entry. */
function useSuggestions(place: Place, draft: Draft | undefined) {
  const { connection } = useHub();
  const { data, isPlaceholderData } = useQuery({
    queryKey: ["suggestions", place, draft],
    queryFn: () => (draft ? suggest(connection, place, CLIENT_COMMANDS, draft) : []),
    placeholderData: keepPreviousData,
    // A refresh could change the entry that Enter is about to take.
    meta: { once: true },
  });
  // What the person has done in one list of suggestions. The next list starts afresh.
  const [state, setState] = useState<{ list?: Suggestion[]; index?: number; closed?: boolean }>({});
  const { index = 0, closed = false } = state.list === data ? state : {};
  const entries = (draft && !closed && data) || [];
  return {
    entries,
    index,
    chosen: isPlaceholderData ? undefined : entries[index],
    move: (step: number) => setState({ list: data, index: (index + step + entries.length) % entries.length }),
    close: () => setState({ list: data, closed: true }),
  };
}
