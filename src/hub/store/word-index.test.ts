import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { everythingIn, scratch } from "../../../test/support/scratch.ts";
import { openDatabase } from "../../platform/sqlite.ts";
import { IndexPurge } from "./word-index.ts";

test("an index that is too large to rewrite loses deleted words a step at a time, also those deleted meanwhile", () => {
  const folder = scratch();
  const database = openDatabase(join(folder, "hub.db"));
  onTestFinished(() => database.close());
  database.exec(`PRAGMA secure_delete = ON; CREATE VIRTUAL TABLE chat_index USING fts5 (words);
    INSERT INTO chat_index (chat_index, rank) VALUES ('pgsz', 64)`);
  const many = Array.from({ length: 20_000 }, (_, at) => `word${at}`).join(" ");
  for (const words of ["0marzipan", "1nougat", many])
    database.prepare("INSERT INTO chat_index VALUES (?)").run(words);
  const left = () => {
    database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    return ["marzipan", "nougat"].filter((word) => everythingIn(folder).includes(word));
  };
  const purge = new IndexPurge(database);

  database.exec("DELETE FROM chat_index WHERE rowid = 1");
  expect(left()).toEqual(["marzipan", "nougat"]);
  expect([purge.run(false), purge.run(false)]).toEqual([false, false]);
  database.exec("DELETE FROM chat_index WHERE rowid = 2");
  purge.schedule();
  while (!purge.run(false));
  expect(left()).toEqual([]);
});
