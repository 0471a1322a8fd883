import * as z from "zod";
import { randomId } from "../../base/ids.ts";
import { asOneDraft, type Written } from "../../client/hand-back.ts";
import { Upload } from "../../protocol/events.ts";
import { dropAllFiles } from "./saved-files.ts";
import { Store } from "./store.ts";

// What a person has written and no machine has yet. It is kept in localStorage, under "KIND USER PLACE".

const KEY = /^(?:draft|unsent) (\S+) /;

const SavedDraft = z.object({
  text: z.string(),
  /** A clip is text that goes as an attachment, such as a command with its output. */
  clips: z.array(z.object({ id: z.string(), name: z.string(), text: z.string() })),
  files: z.array(Upload).default([]),
});
export type SavedDraft = z.infer<typeof SavedDraft>;

/** `finished` is only there for a moment, to tell the other tabs. */
const DraftNews = SavedDraft.extend({ finished: z.boolean().optional() });

const NO_DRAFT: SavedDraft = { text: "", clips: [], files: [] };

/**
 * What has been written in one chat and not sent. It outlasts a reload, but not a sign-out.
 * Tabs share it, until one writes over what another has typed. That one then keeps its own, under a longer key, until it is blank.
 */
export class DraftStore extends Store<SavedDraft> {
  private readonly sharedKey: string;
  private key: string;
  /** The text as this tab last wrote it. */
  private typed = "";

  /** `place` is the person's id, a space, and the chat's or the machine's. */
  constructor(place: string) {
    super(NO_DRAFT);
    this.sharedKey = `draft ${place}`;
    const keys = Object.keys(localStorage).filter((key) => this.isOfThisChat(key));
    const own = sessionStorage.getItem(this.sharedKey);
    this.key = keys.find((key) => key === own) ?? keys.sort()[0] ?? this.sharedKey;
    this.set(readSaved(this.key, SavedDraft) ?? NO_DRAFT);
    if (this.key === own) this.typed = this.get().text;
  }

  change(part: Partial<SavedDraft>): void {
    if (isBlank(this.get()) && !localStorage.getItem(this.sharedKey)) this.key = this.sharedKey;
    const draft = { ...this.get(), ...part };
    if (part.text !== undefined) this.claim(part.text);
    this.set(draft);
    // A blank one is written too: other tabs ignore a removal, or they would save their text again after a sign-out.
    writeSaved(this.key, draft);
    if (isBlank(draft)) writeSaved(this.key, undefined);
  }

  /** Empties it in every tab that shows it, since it was sent or its chat was deleted. */
  finish(): void {
    writeSaved(this.key, { ...this.get(), finished: true });
    this.change(NO_DRAFT);
  }

  /** Gives the function that stops it. */
  followOtherTabs(): () => void {
    const follow = ({ key, newValue }: StorageEvent) => {
      const news = key && this.isOfThisChat(key) && parseSaved(newValue, DraftNews);
      if (!news) return;
      const { finished, ...draft } = news;
      if (key === this.sharedKey && isBlank(this.get())) this.key = key;
      if (key === this.key && !finished) {
        if (draft.text.includes(this.typed)) this.set(draft);
        else this.keepApart();
      } else if (finished && draft.text && draft.text === this.get().text) {
        this.claim("");
        // Under the same key, the other tab empties it next.
        if (key !== this.key) this.change({ text: "" });
      }
    };
    addEventListener("storage", follow);
    return () => removeEventListener("storage", follow);
  }

  /** Puts messages back, before whatever has been written since. */
  restore(messages: readonly Omit<Written, "id">[]): void {
    const { text, files } = this.get();
    const all = [...messages.flatMap(({ attachments = [] }) => attachments), ...files];
    this.change({
      text: asOneDraft([...messages.map((message) => message.text), text]),
      files: [...new Map(all.map(({ id, name, bytes }) => [id, { id, name, bytes }])).values()],
    });
  }

  private keepApart(): void {
    this.key = `${this.sharedKey} ${randomId()}`;
    writeSaved(this.key, this.get());
    this.claim(this.get().text);
  }

  /** Notes what this tab has typed, and where, so that the draft is still its own after a reload. */
  private claim(text: string): void {
    this.typed = text;
    if (text) sessionStorage.setItem(this.sharedKey, this.key);
    else sessionStorage.removeItem(this.sharedKey);
  }

  private isOfThisChat(key: string): boolean {
    return `${key} `.startsWith(`${this.sharedKey} `);
  }
}

function isBlank({ text, clips, files }: SavedDraft): boolean {
  return !text && clips.length + files.length === 0;
}

/** Undefined: nothing is saved there, or nothing that can be read. */
export function readSaved<T>(key: string, schema: z.ZodType<T>): T | undefined {
  return parseSaved(localStorage.getItem(key), schema);
}

function parseSaved<T>(saved: string | null, schema: z.ZodType<T>): T | undefined {
  try {
    return schema.parse(JSON.parse(saved ?? ""));
  } catch {
    return undefined;
  }
}

export function writeSaved(key: string, value: object | undefined): void {
  try {
    if (value) localStorage.setItem(key, JSON.stringify(value));
    else localStorage.removeItem(key);
  } catch (error) {
    // Past the browser's quota it can still be sent; only a reload would forget it.
    console.warn("What you wrote could not be saved.", error);
  }
}

/** Forgets every draft and unsent message, with their files. */
export function forgetDrafts(): Promise<void> {
  return forget(Object.keys(localStorage).filter((key) => KEY.test(key)));
}

/** Forgets what was left by someone whose sign-in ended by itself, now that another person has this browser. */
export function forgetOthersDrafts(user: string): void {
  const others = Object.keys(localStorage).filter((key) => (KEY.exec(key)?.[1] ?? user) !== user);
  if (others.length > 0) void forget(others);
}

function forget(keys: string[]): Promise<void> {
  for (const key of keys) localStorage.removeItem(key);
  return dropAllFiles();
}
