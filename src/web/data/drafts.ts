import * as z from "zod";
import { Store } from "./store.ts";

const PREFIX = "draft ";

/** A clip is text that goes as an attachment, such as a command with its output. */
const SavedDraft = z.object({
  text: z.string(),
  clips: z.array(z.object({ id: z.string(), name: z.string(), text: z.string() })),
});
export type SavedDraft = z.infer<typeof SavedDraft>;

const NO_DRAFT: SavedDraft = { text: "", clips: [] };

/** What has been written in one chat and not sent. It outlasts a reload, but not a sign-out. */
export class DraftStore extends Store<SavedDraft> {
  constructor(private readonly key: string) {
    super(SavedDraft.catch(NO_DRAFT).parse(JSON.parse(localStorage.getItem(PREFIX + key) ?? "null")));
  }

  change(part: Partial<SavedDraft>): void {
    const draft = { ...this.get(), ...part };
    this.set(draft);
    try {
      if (draft.text || draft.clips.length > 0)
        localStorage.setItem(PREFIX + this.key, JSON.stringify(draft));
      else localStorage.removeItem(PREFIX + this.key);
    } catch (error) {
      // Past the browser's quota it can still be sent; only a reload would forget it.
      console.warn("The draft could not be saved.", error);
    }
  }
}

export function forgetDrafts(): void {
  for (const key of Object.keys(localStorage)) if (key.startsWith(PREFIX)) localStorage.removeItem(key);
}
