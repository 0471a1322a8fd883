import {
  decodeKittyPrintable,
  Editor,
  fuzzyFilter,
  Input,
  matchesKey,
  type TUI,
  visibleWidth,
} from "@mariozechner/pi-tui";
import { deferred, untilAborted } from "../base/async.ts";
import { accent, dim, fit } from "./lines.ts";

const ROWS = 12;

export interface Entry {
  label: string;
  description?: string;
  /** The heading that the entry stands under. */
  group?: string;
}

/** A list with one entry marked, which the arrow keys move. */
export class Menu<T extends Entry> {
  constructor(
    readonly entries: readonly T[],
    private index = 0,
  ) {}

  get selected(): T | undefined {
    return this.entries[this.index];
  }

  /** False if the key is not one that moves. */
  move(key: string): boolean {
    const step = matchesKey(key, "down") ? 1 : matchesKey(key, "up") ? -1 : 0;
    const count = this.entries.length || 1;
    this.index = (this.index + step + count) % count;
    return step !== 0;
  }

  render(width: number, { numbered = false, focused = true } = {}): string[] {
    const { entries, index } = this;
    const first = Math.max(0, Math.min(index - ROWS / 2, entries.length - ROWS));
    const labelOf = ({ label, description }: T, at: number) =>
      fit(numbered ? `${at + 1}. ${label}` : label, description ? Math.floor(width * 0.55) : width - 2);
    const column = Math.max(
      0,
      ...entries.map((entry, at) => (entry.description ? visibleWidth(labelOf(entry, at)) : 0)),
    );
    const rows = entries.slice(first, first + ROWS).flatMap((entry, row) => {
      const at = first + row;
      const label = labelOf(entry, at);
      const about =
        entry.description &&
        " ".repeat(column - visibleWidth(label) + 2) + dim(fit(entry.description, width - column - 4));
      const heading =
        entry.group && (row === 0 || entries[at - 1]?.group !== entry.group) ? [dim(entry.group)] : [];
      return [...heading, (at === index && focused ? accent(`› ${label}`) : `  ${label}`) + (about ?? "")];
    });
    return entries.length > ROWS ? [...rows, dim(`  ${index + 1} of ${entries.length}`)] : rows;
  }
}

export function newEditor(tui: TUI): Editor {
  const selectList = {
    selectedPrefix: accent,
    selectedText: accent,
    description: dim,
    scrollInfo: dim,
    noMatch: dim,
  };
  return new Editor(tui, { borderColor: dim, selectList });
}

/** Draws what a dialog is about. */
export type Body = (width: number) => string[];

interface Dialog {
  render(width: number, focused: boolean): string[];
  /** False if the key means nothing here. */
  handle(key: string): boolean;
  /** The dialog came unasked, so it leaves the keys to a person who is typing. */
  unasked?: boolean;
  /** It takes keys from the moment that it shows, so that no part of a password goes into the draft. */
  secret?: boolean;
}

/** Puts questions to the person. The latest is the one that shows, and Esc gives `undefined`. */
export class Dialogs {
  private open: Dialog[] = [];

  constructor(
    private readonly tui: TUI,
    private readonly onChange: () => void,
  ) {}

  get current(): Dialog | undefined {
    return this.open.findLast(({ unasked }) => !unasked) ?? this.open.at(-1);
  }

  /** A list that typing narrows. */
  pick<T extends Entry>(
    title: string,
    entries: readonly T[],
    { start = 0, signal }: { start?: number; signal?: AbortSignal } = {},
  ): Promise<T | undefined> {
    const filter = new Input();
    const textOf = ({ label, description = "" }: T) => `${label} ${description}`;
    let menu = new Menu(entries, start);
    return this.show<T | undefined>(
      (finish) => ({
        render: (width) => [
          accent(title),
          ...(filter.getValue() ? filter.render(width) : []),
          ...(menu.selected ? menu.render(width) : [dim("  Nothing matches.")]),
          dim("type to narrow · enter to choose · esc to go back"),
        ],
        handle(key) {
          if (matchesKey(key, "escape")) finish(undefined);
          else if (matchesKey(key, "enter")) finish(menu.selected);
          else if (!menu.move(key)) {
            filter.handleInput(key);
            menu = new Menu(fuzzyFilter([...entries], filter.getValue(), textOf));
          }
          return true;
        },
      }),
      signal,
    );
  }

  /** A card's numbered answers. Esc is left to stop the turn. */
  answer<T extends Entry>(body: Body, entries: readonly T[], signal: AbortSignal): Promise<T> {
    const menu = new Menu(entries);
    return this.show<T>(
      (finish) => ({
        unasked: true,
        render: (width, focused) => [
          ...body(width),
          "",
          ...menu.render(width, { numbered: true, focused }),
          dim("a number or enter answers · tab moves to your draft and back · esc stops"),
        ],
        handle(key) {
          const digit = /^[1-9]$/.exec(decodeKittyPrintable(key) ?? key)?.[0];
          const entry = digit ? entries[Number(digit) - 1] : matchesKey(key, "enter") && menu.selected;
          if (entry) finish(entry);
          return !!entry || menu.move(key);
        },
      }),
      signal,
    );
  }

  write(body: Body, signal: AbortSignal, prefilled = ""): Promise<string | undefined> {
    const editor = newEditor(this.tui);
    editor.setText(prefilled);
    editor.focused = true;
    return this.show<string | undefined>((finish) => {
      editor.onSubmit = finish;
      return {
        render: (width) => [...body(width), ...editor.render(width), dim("enter to send · esc to go back")],
        handle(key) {
          if (matchesKey(key, "escape")) finish(undefined);
          else editor.handleInput(key);
          return true;
        },
      };
    }, signal);
  }

  /** Reads a password, which is never drawn. */
  secret(body: Body, signal?: AbortSignal): Promise<string | undefined> {
    const input = new Input();
    return this.show<string | undefined>((finish) => {
      input.onSubmit = finish;
      input.onEscape = () => finish(undefined);
      return {
        render: (width) => [
          ...body(width),
          maskedLine("Password:", input),
          dim("enter to unlock · esc to go back"),
        ],
        handle: typingInto(input),
      };
    }, signal);
  }

  /** A card's masked field. Esc is left to stop the turn. */
  password(body: Body, label: string, signal: AbortSignal): Promise<string> {
    const input = new Input();
    return this.show<string>((finish) => {
      input.onSubmit = finish;
      return {
        unasked: true,
        secret: true,
        render: (width, focused) => [
          ...body(width),
          "",
          focused
            ? maskedLine(accent(label), input)
            : accent("Press tab to type the password. Keys now go to your draft."),
          dim("enter sends it, or dismisses if empty · tab moves to your draft and back · esc stops"),
        ],
        handle: typingInto(input),
      };
    }, signal);
  }

  private show<T>(make: (finish: (value: T) => void) => Dialog, signal?: AbortSignal): Promise<T> {
    const result = deferred<T>();
    const close = () => {
      if (!this.open.includes(dialog)) return;
      this.open = this.open.filter((other) => other !== dialog);
      this.onChange();
    };
    // The dialog closes at once, since the next key may have come in the same read.
    const dialog = make((value) => {
      close();
      result.resolve(value);
    });
    this.open.push(dialog);
    this.onChange();
    return signal ? untilAborted(result.promise, signal).finally(close) : result.promise;
  }
}

function maskedLine(label: string, input: Input): string {
  return `${label} ${"•".repeat(input.getValue().length)}`;
}

function typingInto(input: Input): Dialog["handle"] {
  return (key) => {
    input.handleInput(key);
    return true;
  };
}
