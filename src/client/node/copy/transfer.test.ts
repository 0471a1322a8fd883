import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { stubMachine } from "../../../../test/client/stub-machine.ts";
import { scratch } from "../../../../test/support/scratch.ts";
import { ByteLog } from "../../../base/byte-log.ts";
import { realPath } from "../../../platform/files.ts";
import { sha256 } from "../../../platform/hashes.ts";
import { contentBlock, recordBlock } from "./archive.ts";
import { Partials } from "./partials.ts";
import { Target } from "./target.ts";
import { pull } from "./transfer.ts";

const file = (more) => ({
  type: "file",
  source: 0,
  path: [],
  mode: 0o644,
  bytes: 2,
  version: "",
  offset: 0,
  ...more,
});
const END = { type: "end", sha256: sha256("hi") };

/** Asks for `wanted` from a machine that answers with these records and contents, a byte at a time. */
async function pullFromLiar(parts, recursive) {
  const lane = new ByteLog();
  for (const part of parts) {
    const block =
      typeof part === "string" ? contentBlock(Buffer.from(`.....${part}`), part.length) : recordBlock(part);
    for (const byte of block) lane.append(Uint8Array.of(byte));
  }
  lane.finish();
  const { connection, machine } = await stubMachine({
    "copy.read"({ stream }, peer) {
      const accepted = peer.openStream(stream, "machine");
      accepted.serve(accepted.send(0, lane));
    },
  });
  vi.useRealTimers();
  const top = scratch({ "here/kept": "" });
  const side = {
    resolve: (path) => path,
    admit: (_, path) => realPath(path),
    mayLook: () => true,
    label: String,
  };
  const target = new Target(
    side,
    { target: join(top, "here"), names: ["wanted"] },
    new Partials(scratch(), "c"),
  );
  let problem: string;
  const onOutcome = (_entry, { error }) => {
    problem ??= error?.message;
  };
  await pull(connection, { machine: machine.id, sources: ["wanted"], recursive, onOutcome }, target).catch(
    (error) => {
      problem = error.message;
    },
  );
  return {
    problem,
    made: readdirSync(top, { recursive: true }).filter((path) => !/^here(\/kept)?$/.test(path)),
  };
}

test("a file is put together however its lane is cut into pieces", async () => {
  expect(await pullFromLiar([file(), "h", "i", END], false)).toEqual({
    problem: undefined,
    made: ["here/wanted"],
  });
});

test.for([
  ["a name that climbs", [file({ path: ["..", "..", "x"] }), "hi", END], true, "own name"],
  ["an absolute name", [file({ path: ["/x"] }), "hi", END], true, "own name"],
  ["a source that was not named", [file({ source: 1 }), "hi", END], true, "not asked for"],
  [
    "a folder in place of a file",
    [{ type: "folder", source: 0, path: [], mode: 0o755 }],
    false,
    "not asked for",
  ],
  ["a set-id bit", [file({ mode: 0o4755 }), "hi", END], false, "mode"],
  ["more than it announced", [file(), "hi!", END], false, "longer than"],
  ["less than it announced", [file({ bytes: 3 }), "hi", END], false, "checksum"],
  ["other bytes than it hashed", [file(), "ho", END], false, "checksum"],
  ["a file with no end", [file(), "hi"], false, "in the middle of a file"],
])("nothing is written for a machine that sends %s", async ([, parts, recursive, words]) => {
  expect(await pullFromLiar(parts, recursive)).toEqual({ problem: expect.stringContaining(words), made: [] });
});
