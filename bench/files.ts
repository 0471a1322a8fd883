import { appendFileSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout } from "node:timers/promises";
import { Masker } from "../src/secrets/masker.ts";
import { fileEdit } from "../src/tools/change-files.ts";
import { readFile } from "../src/tools/read-file.ts";
import { describeHost, median, timeOf } from "./support/timing.ts";

const GIGABYTES = 5;
const LOG_LINE = `${"GET /index.html 200 ".repeat(5).trimEnd()}\n`;
const MATCHES = 400_000;

const directory = realpathSync(mkdtempSync(join(tmpdir(), "farhand-bench-")));
const path = join(directory, "file");
const context = {
  directory,
  masker: new Masker("key"),
  resolve: () => path,
  mayRead: () => true,
  signal: new AbortController().signal,
};

/** While the event loop is held, the daemon's link and its other chats wait. */
async function measure(name, runs, work, prepare = () => {}) {
  const [times, holds] = [[], []];
  for (let run = 0; run < runs; run++) {
    prepare();
    const delay = monitorEventLoopDelay({ resolution: 1 });
    delay.enable();
    await setTimeout(10);
    times.push(await timeOf(work));
    await setTimeout(10);
    delay.disable();
    holds.push(delay.max / 1e6);
  }
  console.log(name.padEnd(50), ...[times, holds].map((all) => median(all).toFixed(0).padStart(8)));
}

/** Every byte is written, since a sparse file is quicker to read than a real one. */
function fillWith(text) {
  const block = Buffer.from(text.repeat(10_000_000 / text.length));
  writeFileSync(path, "");
  for (let blocks = 0; blocks < GIGABYTES * 100; blocks++) appendFileSync(path, block);
}

try {
  console.log(`${describeHost()}\n${"".padEnd(50)}     time     held  (ms)`);
  const read = (offset) => () => readFile.run({ path, offset, limit: 1 }, context);
  fillWith(LOG_LINE);
  await measure("read_file, the first line of 5 GB", 5, read(1));
  await measure("read_file, the last line of 5 GB", 1, read((GIGABYTES * 1e9) / LOG_LINE.length));
  fillWith("x");
  await measure("read_file, 5 GB in one line", 3, read(1));

  const rows = Array.from({ length: MATCHES }, (_, n) => `${n},old,0123456789\n`).join("");
  const input = { path, old_text: "old", new_text: "newer", replace_all: true };
  // The gate makes a diff for the card and another for the transcript.
  const edit = () => [
    fileEdit.preview(input, context),
    fileEdit.preview(input, context),
    fileEdit.run(input, context),
  ];
  await measure("replace_all, 400,000 matches, with its two diffs", 3, edit, () => writeFileSync(path, rows));
} finally {
  rmSync(directory, { recursive: true });
}
