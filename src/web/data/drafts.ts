import * as z from "zod";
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

export const NO_DRAFT: SavedDraft = { text: "", clips: [], files: [] };

/** What has been written in one chat and not sent. It outlasts a reload, but not a sign-out. */
export class DraftStore extends Store<SavedDraft> {
  /** `key` is the person's id, a space, and the place. */
  constructor(private readonly key: string) {
    super(readSaved(`draft ${key}`, SavedDraft) ?? NO_DRAFT);
  }

  change(part: Partial<SavedDraft>): void {
    const draft = { ...this.get(), ...part };
    this.set(draft);
    const blank = !draft.text && draft.clips.length + draft.files.length === 0;
    writeSaved(`draft ${this.key}`, blank ? undefined : draft);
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
}

/** Undefined: nothing is saved there, or nothing that can be read. */
export function readSaved<T>(key: string, schema: z.ZodType<T>): T | undefined {
  try {
    return schema.parse(JSON.parse(localStorage.getItem(key) ?? ""));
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
