import { appendFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { scratch } from "../../../test/support/scratch.ts";
import { Masker } from "../../secrets/masker.ts";
import { fileFor, fileStarts, NO_ENTRIES, readHead, verifyAudit } from "./entries.ts";
import { AuditLog } from "./log.ts";

const masker = new Masker("key");

const facts = (command) => ({
  user: "ops",
  user_id: "1",
  role: "owner",
  session: "s",
  tool: "t",
  command,
  decision: "allow",
  source: "mode",
  reason: "",
});

function logOf(count, rotation = undefined) {
  const folder = scratch();
  const log = new AuditLog(folder, masker, rotation);
  for (let n = 1; n <= count; n++) log.append(facts(`echo ${n}\n"é"`));
  return {
    folder,
    log,
    file: fileFor(folder, 1),
    faults: (hub) => verifyAudit(folder, hub).faults.join("\n"),
  };
}

test.for([
  [
    "an altered line",
    (lines) => lines.with(2, lines[2].replace("echo 3", "echo 9")),
    /:3: entry 3 was altered/,
  ],
  ["a removed line", (lines) => lines.toSpliced(2, 1), /:3: entry 3 is missing/],
  ["a removed first line", (lines) => lines.slice(1), /At the start, entry 1 is missing/],
  ["a removed last line", (lines) => lines.slice(0, -1), /At the end, entry 5 is missing/],
  ["an emptied file", () => [], /entries 1 to 5 are missing/],
  ["a repeated line", (lines) => lines.toSpliced(2, 0, lines[1]), /entry 2 does not follow/],
  ["a stray line", (lines) => lines.toSpliced(2, 0, "oops\n"), /:3: this is not an audit entry/],
])("%s is found, also after the daemon has gone on writing", ([, change, fault]) => {
  const { folder, file, faults } = logOf(5);
  expect(faults()).toBe("");
  writeFileSync(file, change(readFileSync(file, "utf8").split(/(?<=\n)/)).join(""));
  expect(faults()).toMatch(fault);
  new AuditLog(folder, masker).append(facts("later"));
  expect(faults()).not.toBe("");
});

test("a log that was rewritten whole is found by the hub's head alone", () => {
  const [{ log: original }, forged] = [logOf(3), logOf(0)];
  for (const command of ["a", "b", "c", "d"]) forged.log.append(facts(command));
  expect(forged.faults()).toBe("");
  expect(forged.faults(original.head)).toMatch(/up to entry 3 is not the one that the hub recorded/);
});

test("rotation keeps the chain, and can be told from a removed file", () => {
  const { folder, log, faults } = logOf(20, { bytes: 700, files: 2, days: 1, most: 3 });
  const starts = fileStarts(folder);
  expect(starts).toHaveLength(3);
  expect(faults(log.head)).toBe("");
  expect(new AuditLog(folder, masker).linksAfter(NO_ENTRIES.entries)[0].after.entries).toBe(starts[0] - 1);
  rmSync(fileFor(folder, starts[0]));
  expect(faults()).toMatch(/At the start/);
});

test("a command's end that a power cut takes back leaves the log intact", () => {
  const { folder, file, log, faults } = logOf(2);
  const onDisk = readFileSync(file);
  log.append({ ...facts(undefined), call: 2, decision: "end" });
  writeFileSync(file, onDisk);
  expect(faults()).toBe("");

  const next = new AuditLog(folder, masker);
  next.append({ ...facts(undefined), call: 2, decision: "end" });
  expect([next.sync().entries, readHead(folder).entries]).toEqual([3, 3]);
});

test("half a line that a crash left is dropped", () => {
  const { folder, file, faults } = logOf(2);
  appendFileSync(file, '{"n":3,"ti');
  new AuditLog(folder, masker).append(facts("after the crash"));
  expect(faults()).toBe("");
  expect(verifyAudit(folder).head.entries).toBe(3);
});
