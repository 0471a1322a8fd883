import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratch } from "../../test/support/scratch.ts";
import { openDatabase, Scrubber, transaction } from "./sqlite.ts";

const CHATS = 8;

/** Chats whose rows of mixed sizes come and go, so that pages are rebalanced. */
function busyDatabase() {
  vi.useFakeTimers();
  const folder = scratch();
  const database = openDatabase(join(folder, "chats.db"));
  const scrubber = new Scrubber(database);
  onTestFinished(() => {
    vi.useRealTimers();
    database.close();
  });
  database.exec("CREATE TABLE events (chat INTEGER, passing INTEGER, body TEXT)");
  const insert = database.prepare("INSERT INTO events VALUES (?, ?, ?)");
  transaction(database, () => {
    for (let row = 0; row < 1_000; row++) {
      insert.run(row % CHATS, row % 3, `<chat ${row % CHATS}>`.repeat(1 + ((row * 37) % 90)));
      if (row % 50 === 0) database.exec("DELETE FROM events WHERE passing = 1");
    }
  });
  return {
    folder,
    database,
    scrubber,
    remove(chat) {
      database.exec(`DELETE FROM events WHERE chat = ${chat}`);
      scrubber.schedule();
    },
    holds: (chat) =>
      readdirSync(folder).some((name) => readFileSync(join(folder, name)).includes(`<chat ${chat}>`)),
  };
}

test("no copy of a deleted row is left in the file or its log", () => {
  const { remove, holds } = busyDatabase();
  for (let chat = 0; chat < CHATS; chat++) {
    expect(holds(chat)).toBe(true);
    remove(chat);
    vi.runOnlyPendingTimers();
    expect(holds(chat)).toBe(false);
  }
});

test("a scrub that a crash cut off is done by whoever opens the file next", () => {
  const { folder, remove, holds } = busyDatabase();
  remove(0);
  vi.clearAllTimers();
  expect(holds(0)).toBe(true);
  const next = openDatabase(join(folder, "chats.db"));
  new Scrubber(next).finish();
  next.close();
  expect(holds(0)).toBe(false);
});

test("a reader, such as a backup, only puts the scrub off", () => {
  const { folder, remove, holds } = busyDatabase();
  const reader = openDatabase(join(folder, "chats.db"));
  reader.exec("BEGIN; SELECT count(*) FROM events");
  remove(0);
  vi.runOnlyPendingTimers();
  expect(holds(0)).toBe(true);
  reader.close();
  vi.runOnlyPendingTimers();
  expect(holds(0)).toBe(false);
});

test("a large file is rewritten only when it is closed", () => {
  const { database, scrubber, remove, holds } = busyDatabase();
  database.exec(`INSERT INTO events VALUES (0, 0, zeroblob(${65 * 2 ** 20}))`);
  const freePages = () => database.prepare("PRAGMA freelist_count").get().freelist_count;
  remove(0);
  vi.runOnlyPendingTimers();
  expect(freePages()).toBeGreaterThan(0);
  scrubber.finish();
  expect([freePages(), holds(0)]).toEqual([0, false]);
});
