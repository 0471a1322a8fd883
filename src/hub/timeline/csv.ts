import { toCsv } from "../../platform/csv.ts";
import type { Output } from "../../protocol/routes/table.ts";
import { describeMissing, type MissingMachine, type TimelineRow } from "../../protocol/timeline.ts";

const FIELDS: (keyof TimelineRow)[] = [
  "time",
  "hostname",
  "user",
  "unattended",
  "via",
  "tool",
  "command",
  "path",
  "target",
  "decision",
  "answer",
  "answered_by",
  "outcome",
  "exit_code",
  "ended",
  "confinement",
  "reason",
  "from_copy",
  "unchecked",
  "machine",
  "session",
  "n",
  "name",
];
const COLUMNS = Object.fromEntries(FIELDS.map((field) => [field, field]));

/** The timeline as CSV, in pieces. It ends with a row for each missing machine, since a file is read on its own. */
export async function* timelineCsv(pages: AsyncIterable<Output<"timeline.read">>): AsyncGenerator<string> {
  const missing = new Map<string, MissingMachine>();
  let continues = false;
  for await (const page of pages) {
    for (const one of page.missing) missing.set(one.machine, one);
    yield toCsv(page.rows, COLUMNS, { continues });
    continues = true;
  }
  const notes = [...missing.values()].map((one) => ({
    ...one,
    decision: "unreachable",
    reason: describeMissing(one),
  }));
  yield toCsv(notes, COLUMNS, { continues });
}
