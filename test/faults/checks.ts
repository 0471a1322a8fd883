import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { openDatabase } from "../../src/platform/sqlite.ts";
import { knownEvents } from "../../src/protocol/events.ts";
import { EMPTY_TRANSCRIPT, fold } from "../../src/protocol/transcript.ts";
import { eventually } from "./stage.ts";

export const finished = (events) => events.filter(({ type }) => type !== "delta");

/** What is on the machines' disks once they are idle, read without the code that serves it. */
export async function readTruth(machines) {
  const logs = new Map();
  const marks = new Map();
  for (const { hostname, farhandHome, work } of machines) {
    const database = openDatabase(join(farhandHome, "state/sessions.db"));
    const unfinished = database.prepare("SELECT id FROM sessions WHERE turn_seq IS NOT NULL OR queued > 0");
    await eventually(() => expect(unfinished.all(), `unfinished on ${hostname}`).toEqual([]));
    expect(database.prepare("PRAGMA integrity_check").get().integrity_check).toBe("ok");
    for (const { session, body } of database.prepare("SELECT * FROM events ORDER BY session, seq").all()) {
      if (!logs.has(session)) logs.set(session, { hostname, events: [] });
      logs.get(session).events.push(JSON.parse(body));
    }
    database.close();
    const file = join(work, "marks");
    marks.set(hostname, existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []);
  }
  return { logs, marks };
}

export function checkWindows({ views }, { logs }) {
  for (const { session, events, transcript } of views) {
    const log = knownEvents(logs.get(session).events);
    expect(transcript, `a window on ${session}`).toEqual(fold(EMPTY_TRANSCRIPT, log));
    expect(finished(events), `the events that a window heard of ${session}`).toEqual(log);
    for (const { item, text } of log.filter(({ type }) => type === "text")) {
      const pieces = events.filter((event) => event.type === "delta" && event.item === item);
      const streamed = pieces.map((piece) => piece.text).join("");
      expect(streamed, `the pieces of a reply in ${session}`).toBe(text.slice(0, streamed.length));
    }
  }
}

export async function checkMirror(connection, { logs }) {
  for (const [session, { events }] of logs) {
    if (events[0].kind === "exec") continue;
    await eventually(async () => {
      const copy = await connection.call("chats.read", { session, after: 0 });
      expect(copy.events, `the hub's copy of ${session}`).toEqual(events);
    });
  }
}

export function checkAcknowledged({ messages, answers }, { logs }) {
  for (const { session, id, text, seq } of messages) {
    const [stored, ...rest] = logs.get(session).events.filter((event) => event.id === id);
    const fate = `the acknowledged message ${id} in ${session}`;
    expect(stored, fate).toMatchObject({ type: "message", text, seq });
    expect(rest, fate).toMatchObject([{ type: expect.stringMatching(/^(turn|joined)$/) }]);
  }
  for (const { session, card, answer } of answers) {
    const ends = logs.get(session).events.filter(({ type, id }) => type === "card_end" && id === card);
    expect(ends, `the acknowledged answer to ${card} in ${session}`).toMatchObject([
      { outcome: answer === "allow" ? "allowed" : "denied" },
    ]);
  }
}

/** No command ran twice, and whatever a log says of one is so. */
export function checkCommands({ logs, marks }) {
  const runs = (hostname, mark) => marks.get(hostname).filter((left) => left === mark).length;
  for (const [hostname, left] of marks) {
    const repeated = left.filter((mark, index) => left.indexOf(mark) !== index);
    expect(repeated, `commands that ran twice on ${hostname}`).toEqual([]);
  }
  const expectRuns = (hostname, mark, status, where) => {
    const what = `runs of ${mark} on ${hostname}, said to be ${status} in ${where}`;
    if (status === "ok") expect(runs(hostname, mark), what).toBe(1);
    else if (status !== "unknown") expect(runs(hostname, mark), what).toBe(0);
  };
  for (const [session, { hostname, events }] of logs) {
    const calls = fold(EMPTY_TRANSCRIPT, knownEvents(events)).items.filter(({ type }) => type === "tool");
    for (const { tool, input, status, results = [] } of calls) {
      // A command that is meant to fail is `checkRuns`'s to judge.
      if (!/>> marks; sleep [\d.]+$/.test(input.command)) continue;
      const [, mark] = input.command.split(" ");
      if (tool === "execute_command") expectRuns(hostname, mark, status, session);
      for (const result of results) expectRuns(result.hostname, mark, result.status, JSON.stringify(result));
    }
  }
}
