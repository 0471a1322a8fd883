import { expect, test } from "vitest";
import { startAsk, startFleet } from "../support/fleet.ts";

test("a project's instructions are its AGENTS.md, or else its CLAUDE.md, however they were saved", async () => {
  const { machine, model } = await startFleet();
  async function instructionsWith(files) {
    machine.write(files);
    model.reply("done");
    await startAsk(machine, "alpha", "go").done();
    return /<project_instructions>\n(.*)\n<\/project_/s.exec(
      model.requests.at(-1).body.messages[0].content,
    )[1];
  }

  expect(await instructionsWith({ "CLAUDE.md": "Use yarn." })).toBe("Use yarn.");
  expect(await instructionsWith({ "AGENTS.md": Buffer.from("\uFEFFAsk Müller.\r\n", "utf16le") })).toBe(
    "Ask Müller.",
  );
  expect(await instructionsWith({ "AGENTS.md": Buffer.from("Ask Müller.", "latin1") })).toMatch(
    /^Ask M\uFFFDller.\n\[This is not all UTF-8/,
  );
});
