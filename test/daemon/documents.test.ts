import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openChat, startFleet } from "../support/fleet.ts";

const DOCUMENTS = join(import.meta.dirname, "../../../shared/documents");
const MUST_HOLD = {
  "simple3.pdf": /あ/,
  "libreoffice-form.pdf": /First Name: Alice].*First Name_2: Bob]/s,
  "inline_formatting.docx": /A line\nbreak\./,
  "footnotes.docx": /Ouch\[1]\.\[2].*1\. A tachyon walks into a bar\.\s+2\. Fin\./s,
  "tables.docx": /^\| Top left \| Top right\n\| Bottom left \| Bottom right$/m,
  "par-hyperlinks.docx": /second one \[http:\/\/python\.org\/]/,
};

test("other programs' documents reach the model whole", async ({ skip }) => {
  skip(!existsSync(DOCUMENTS), "../shared/documents is absent");
  const { hub, machine, model } = await startFleet();
  const names = Object.keys(MUST_HOLD);
  machine.write(Object.fromEntries(names.map((name) => [name, readFileSync(join(DOCUMENTS, name))])));
  const chat = await openChat(await hub.connect(), machine);
  model.reply("read");
  await chat.send(names.map((name) => `@${name}`).join(" "), { typed: true });
  await chat.has(1, "done");

  const files = model.requests[0].body.messages
    .at(-1)
    .content.matchAll(/<file name="(.*?)">\n(.*?)\n<\/file>/gs);
  const texts = Object.fromEntries([...files].map(([, name, text]) => [name, text]));
  for (const name of names) expect.soft(texts[name], name).toMatch(MUST_HOLD[name]);
});
