import { type Editor, matchesKey, type TUI } from "@mariozechner/pi-tui";
import type { Draft, Suggestion } from "../client/completion.ts";
import { asOneDraft } from "../client/hand-back.ts";
import { Menu, newEditor } from "./dialogs.ts";
import { dim, warning } from "./lines.ts";

const BACKSPACE = "\x7f";

interface Hooks {
  suggest(draft: Draft): Promise<Suggestion[]>;
  onSend(text: string): void;
}

/** The editor, with the menu for `@` and `/` under it. */
export class Composer {
  private readonly editor: Editor;
  /** The menu stays up until the next one comes, but counts only for the draft that it was made for. */
  private offered?: { menu: Menu<Suggestion>; draft: Draft };

  constructor(
    private readonly tui: TUI,
    history: readonly string[],
    private readonly hooks: Hooks,
  ) {
    this.editor = newEditor(tui);
    for (const text of history) this.editor.addToHistory(text);
  }

  get isEmpty(): boolean {
    return this.editor.getText() === "";
  }

  setText(text: string): void {
    this.editor.setText(text);
    this.offered = undefined;
  }

  /** Puts messages back, before whatever has been typed since. */
  restore(texts: readonly string[]): void {
    if (texts.some(Boolean)) this.setText(asOneDraft([...texts, this.editor.getExpandedText()]));
  }

  /** False if there was no menu to close. */
  closeMenu(): boolean {
    const wasOpen = this.offered !== undefined;
    this.offered = undefined;
    return wasOpen;
  }

  render(width: number, focused: boolean): string[] {
    this.editor.focused = focused;
    this.editor.borderColor = this.editor.getText().startsWith("!") ? warning : dim;
    return [...this.editor.render(width), ...(this.offered?.menu.render(width) ?? [])];
  }

  handle(key: string): void {
    if (this.offered?.menu.move(key)) return;
    const chosen = this.offered && this.isCurrent(this.offered.draft) && this.offered.menu.selected;
    const enter = matchesKey(key, "enter") && key !== "\n";
    if (chosen && (enter || matchesKey(key, "tab"))) {
      this.take(chosen);
      if (!enter || !chosen.sends) {
        this.offer();
        return;
      }
    }
    // The editor trims what it submits, and a leading space is how text that starts with / or ! is sent.
    const written = this.editor.getExpandedText();
    this.editor.onSubmit = () => this.send(written.trimEnd());
    this.editor.handleInput(key);
    // An entry that is recalled from the history must not open a menu, which would take the arrow keys.
    if (!matchesKey(key, "up") && !matchesKey(key, "down")) this.offer();
  }

  private send(text: string): void {
    this.offered = undefined;
    // The history trims too, and would give escaped text back as a command.
    if (!text.startsWith(" ")) this.editor.addToHistory(text);
    this.hooks.onSend(text);
  }

  /** Edits in place, which keeps pasted blocks and the text after the cursor. */
  private take({ text, start, cursor }: Suggestion): void {
    if (start === undefined) {
      this.setText(text);
      return;
    }
    while (this.draft().cursor > start) this.editor.handleInput(BACKSPACE);
    this.editor.insertTextAtCursor(text.slice(start, cursor));
    this.offered = undefined;
  }

  private offer(): void {
    const draft = this.draft();
    void this.hooks.suggest(draft).then((suggestions) => {
      if (!this.isCurrent(draft)) return;
      this.offered = suggestions.length > 0 ? { menu: new Menu(suggestions), draft } : undefined;
      this.tui.requestRender();
    });
  }

  private isCurrent({ text, cursor }: Draft): boolean {
    const now = this.draft();
    return now.text === text && now.cursor === cursor;
  }

  private draft(): Draft {
    const { line, col } = this.editor.getCursor();
    const above = this.editor.getLines().slice(0, line);
    return { text: this.editor.getText(), cursor: above.reduce((sum, { length }) => sum + length + 1, col) };
  }
}
