import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mintSessionId } from "../../src/base/ids.ts";
import { openChat, startFleet } from "../support/fleet.ts";

test("a chat goes on when its directory has gone, though none starts there", async () => {
  const { hub, machine, model } = await startFleet();
  machine.write({ "release-1/app": "", "release-2/app": "" });
  const directory = join(machine.work, "release-1");
  const connection = await hub.connect();
  const session = mintSessionId(machine.id);
  await connection.call("session.create", { session, kind: "direct", directory });
  const chat = await openChat(connection, machine, session);
  rmSync(directory, { recursive: true });
  await expect(
    connection.call("session.create", { session: mintSessionId(machine.id), kind: "agent", directory }),
  ).rejects.toThrow("There is no directory");

  model.step({
    calls: [
      ["list_dir", {}],
      ["execute_command", { command: "touch stray" }],
    ],
  });
  model.call("file_write", { path: "notes", content: "back" });
  model.call("execute_command", { command: "cat notes" });
  model.reply("done");
  await chat.send("go");
  await chat.answer((await chat.has(1, "card"))[0], "allow");
  await chat.has(1, "done");
  const [listed, ran] = chat.items("tool").map(({ output }) => output);
  expect(listed).toContain(`Did you mean ${machine.work}/release-2?`);
  expect(ran).toMatch(/release-2\?.*makes it again/);
  expect(existsSync(join(machine.work, "stray"))).toBe(false);
  expect(model.results().at(-1)).toBe("back");
});
