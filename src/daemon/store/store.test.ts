import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { scratch } from "../../../test/support/scratch.ts";
import { openDatabase } from "../../platform/sqlite.ts";
import { SessionReader } from "./reader.ts";
import { SessionStore } from "./store.ts";

const author = { id: "u", name: "ops" };
const receipt = { caller: "u", id: "1", subject: "message" };

function newStore() {
  const path = join(scratch(), "sessions.db");
  const store = new SessionStore(path);
  onTestFinished(() => store.close());
  store.create(
    "s",
    { workspace: null, via: null },
    { type: "session", kind: "ask", directory: "/", mode: "edit", author },
  );
  return { path, store, sent: () => store.page(store.find("s"), 1).events };
}

test("a finished item replaces its deltas, and its machine-only part is never in a page", () => {
  const { store, sent } = newStore();
  const machineOnly = { provider: { anthropic: { signature: "private" } } };
  store.append(
    "s",
    ["a", "b"].map((item) => ({ type: "delta", item, kind: "thinking", text: "x" })),
  );
  store.append("s", [{ type: "thinking", item: "a", text: "x\0y", machineOnly }]);
  expect(sent()).toMatchObject([
    { seq: 3, item: "b" },
    { seq: 4, text: "x\0y" },
  ]);
  expect(JSON.stringify(sent())).not.toContain("private");
  expect(store.read("s", 4)).toMatchObject([{ machineOnly }]);
});

test("a command's id is stored with its effect, for its caller alone", () => {
  const { store, sent } = newStore();
  const send = () => store.append("s", [{ type: "message", id: "1", text: "hi", author }], { receipt });
  send();
  expect(send).toThrow();
  expect(sent()).toHaveLength(1);
  expect(store.recall(receipt)).toBe(2);
  expect(store.recall({ ...receipt, caller: "other" })).toBeUndefined();
  expect(() => store.recall({ ...receipt, subject: "answer" })).toThrow("already used");
});

test("a deleted session takes no more events", () => {
  const { store } = newStore();
  store.delete("s");
  expect(() => store.append("s", [{ type: "step" }])).toThrow("was deleted");
  expect(store.list()).toEqual([]);
});

test("a file from a newer version is refused", () => {
  const path = join(scratch(), "sessions.db");
  const database = openDatabase(path);
  database.exec("PRAGMA user_version = 999");
  database.close();
  expect(() => new SessionStore(path)).toThrow("written by a newer Farhand");
  expect(() => SessionReader.open(path)).toThrow("written by a newer Farhand");
});

test("a reader sees what a running store writes", () => {
  const { path, store } = newStore();
  const reader = SessionReader.open(path);
  onTestFinished(() => reader.close());
  store.append("s", [{ type: "message", id: "1", text: "hi", author }]);
  expect(reader.list()).toMatchObject([{ id: "s", title: "hi" }]);
});

test("a reader refuses a file from an older version, and does not migrate it", () => {
  const path = join(scratch(), "sessions.db");
  const database = openDatabase(path);
  onTestFinished(() => database.close());
  database.exec("PRAGMA user_version = 1");
  expect(() => SessionReader.open(path)).toThrow("written by an older Farhand. Restart the daemon");
  expect(database.prepare("PRAGMA user_version").get().user_version).toBe(1);
});
