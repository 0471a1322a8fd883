import { matchesKey, visibleWidth } from "@mariozechner/pi-tui";
import { accent, dim, fit } from "./lines.ts";

const ROWS = 12;

export interface Entry {
  label: string;
  description?: string;
  /** The heading that it stands under. */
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
