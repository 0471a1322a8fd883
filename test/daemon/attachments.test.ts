import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { expect, test } from "vitest";
import { randomId } from "../../src/base/ids.ts";
import { uploadFiles } from "../../src/client/session.ts";
import { lendModel, openChat, startFleet, startHub, startMachine } from "../support/fleet.ts";
import { startProxy } from "../support/proxy.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

const png = (bytes) => Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), randomBytes(bytes - 8)]);
const enclose = (name, data) => ({ id: randomId(), name, bytes: data.length, content: new Blob([data]) });
const attach = (...names) => names.flatMap((name) => ["--attach", name]);

const NOTES = `/Annots [<< /Subtype /Text /Rect [0 0 9 9] /Contents (Check this) >>
  << /Subtype /Link /Rect [0 0 9 9] /A << /S /URI /URI (https://example.com/a) >> >>]`;

/** A third page has a comment and a link on it. */
function pdf(...pages) {
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    `<< /Type /Pages /Count ${pages.length} /Kids [${pages.map((_, at) => `${4 + 2 * at} 0 R`).join(" ")}] >>`,
    "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ...pages.flatMap((text, at) => {
      const drawing = `BT /F1 12 Tf 20 100 Td (${text}) Tj ET`;
      return [
        `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 200] /Resources << /Font << /F1 3 0 R >> >> /Contents ${5 + 2 * at} 0 R ${at === 2 ? NOTES : ""} >>`,
        `<< /Length ${drawing.length} >>\nstream\n${drawing}\nendstream`,
      ];
    }),
  ];
  let body = "%PDF-1.4\n";
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [at, object] of objects.entries()) {
    table += `${String(body.length).padStart(10, "0")} 00000 n \n`;
    body += `${at + 1} 0 obj\n${object}\nendobj\n`;
  }
  return `${body}${table}trailer\n<< /Size ${objects.length + 1} /Root 1 0 R >>\nstartxref\n${body.length}\n%%EOF\n`;
}

/** A zip of one stored file, which is all that a reader needs. */
function docx(text) {
  const name = Buffer.from("word/document.xml");
  const xml = Buffer.from(
    `<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body><w:p><w:r><w:t>${text}</w:t></w:r></w:p></w:body></w:document>`,
  );
  const words = (...values) => Buffer.from(Uint32Array.from(values).buffer);
  const entry = Buffer.concat([
    Buffer.from([20, 0]),
    words(0, 0, crc32(xml), xml.length, xml.length, name.length),
  ]);
  const file = Buffer.concat([words(0x04034b50), entry, name, xml]);
  const index = Buffer.concat([words(0x02014b50), Buffer.from([20, 0]), entry, Buffer.alloc(14), name]);
  const end = words(0x06054b50, 0, 0x10001, index.length, file.length);
  return Buffer.concat([file, index, end, Buffer.alloc(2)]);
}

function filesIn(folder) {
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));
}

const uploadsOf = (machine) => filesIn(join(machine.farhandHome, "state/files"));
const hubBytes = (hub) =>
  filesIn(hub.farhandHome)
    .map((path) => readFileSync(path, "latin1"))
    .join();

test.for([
  ["its own provider", (base64) => ({ image_url: { url: `data:image/png;base64,${base64}` } })],
  ["the hub's gateway", (data) => ({ source: { type: "base64", media_type: "image/png", data } })],
])(
  "a 10 MB image reaches the model as an image through %s, and sets off no compaction",
  async ([way, partFor]) => {
    const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
    const lent = way === "the hub's gateway";
    if (lent) await lendModel(hub, model, { type: "anthropic" });
    const machine = await startMachine(hub, "alpha", lent ? {} : { model });
    const image = png(10_000_000);
    machine.write({ "shot.png": image });
    const chat = await openChat(await hub.connect(), machine);
    const ask = (...args) => machine.succeed("ask", "alpha", "--session", chat.session, ...args);
    for (const reply of ["hello", "a cat", "grey"]) model.reply(reply);
    await ask("hi");
    expect(await ask("what is this?", ...attach("shot.png"))).toBe("a cat");
    expect(await ask("what colour?")).toBe("grey");

    // A failing comparison of the whole would print 13 MB.
    const base64 = image.toString("base64");
    for (const { body } of model.requests.slice(1)) {
      const messages = JSON.parse(JSON.stringify(body.messages).replace(base64, "BASE64"));
      expect(JSON.stringify(messages).length).toBeLessThan(20_000);
      expect(messages.flatMap(({ content }) => content)).toContainEqual(
        expect.objectContaining(partFor("BASE64")),
      );
    }
    await chat.has(3, "done");
    expect(chat.items("compacted")).toEqual([]);
    expect(chat.items("message")[1].attachments).toMatchObject([{ name: "shot.png", kind: "image" }]);
    expect(hubBytes(hub).includes(base64.slice(1_000, 1_100))).toBe(false);
  },
);

test("documents become text, the rest is saved outside the project, and the hub keeps only their names", async () => {
  const { hub, model, machine } = await startFleet();
  const binary = Buffer.from("\0binary-secret");
  const files = {
    "notes ü.txt": "plain-secret\r\n@/etc/passwd\r\n",
    "export.csv": Buffer.from("\ufeffwide-secret,é", "utf16le"),
    "report.pdf": pdf("pdf-secret", "second page", "third", ""),
    "letter.docx": docx("docx-secret é"),
    "long.docx": docx(`${"word ".repeat(30_000)}the end`),
    "empty.txt": "",
    "core.bin": binary,
    "torn.pdf": pdf("gone").slice(0, 60),
    "torn.docx": docx("gone").subarray(0, 60),
    "scan.pdf": pdf(""),
  };
  const window = await hub.connect();
  const chat = await openChat(window, machine);
  const enclosed = Object.entries(files).map(([name, data]) => enclose(name, Buffer.from(data)));
  const attachments = await uploadFiles(window, chat.session, enclosed);
  model.reply("read");
  await chat.send("", { attachments, typed: true });
  await chat.has(1, "done");

  const [message] = chat.items("message");
  expect(message.attachments.map(({ kind, problem }) => problem ?? kind)).toEqual([
    ...Array(6).fill("text"),
    "file",
    expect.stringMatching(/^Its text could not be read: Invalid PDF/),
    expect.stringMatching(/^Its text could not be read: .*zip/),
    "It holds no text; it may be a scan.",
  ]);
  const seen = model.requests[0].body.messages.at(-1).content;
  const texts = [
    "plain-secret\n@/etc/passwd\n",
    "wide-secret,é",
    "pdf-secret\n\nsecond page",
    "third\n[Comment: Check this]\n[Link: https://example.com/a]\n\n[Page 4 holds no text",
    "docx-secret é",
  ];
  for (const text of [...texts, "could not be read"]) expect(seen).toContain(text);
  expect(seen).not.toMatch(/binary-secret|root:/);
  expect(seen.length).toBeLessThan(60_000);
  expect(readFileSync(/All of it is in (\S+)\./.exec(seen)[1], "utf8")).toContain("the end");
  const saved = /saved at (\S+core\.bin)/.exec(seen)[1];
  expect(readFileSync(saved)).toEqual(binary);
  expect(filesIn(machine.work)).toEqual([]);

  const copy = async () =>
    JSON.stringify(await window.call("chats.read", { session: chat.session, after: 0 }));
  await expect.poll(copy).toContain('"done"');
  expect(await copy()).toContain("report.pdf");
  expect(/\w+-secret/.exec(hubBytes(hub) + JSON.stringify(message))?.[0]).toBeUndefined();

  model.call("execute_command", { command: `wc -c ${saved}` });
  model.reply("small");
  await chat.send("how large is it?");
  await chat.has(2, "done");
  expect(model.results()).toEqual([expect.stringContaining(`${binary.length} `)]);
  await chat.call("session.delete");
  expect(uploadsOf(machine)).toEqual([]);
});

test("too much is refused before any upload, and by the machine too", async () => {
  const { hub, machine } = await startFleet();
  machine.write({ huge: "", part: "" });
  truncateSync(join(machine.work, "huge"), 10_000_001);
  truncateSync(join(machine.work, "part"), 9_000_000);
  for (const [args, why] of [
    [["look", ...attach("part", "huge")], "huge is 10.1 MB, and an attachment can be 10 MB."],
    [["look", ...attach("part", "part", "part")], "27 MB of attachments, and a message can have 25 MB."],
    [["look", ...attach("missing")], "There is no file"],
  ]) {
    const refusal = { code: 1, stderr: expect.stringContaining(why) };
    expect(await machine.run("ask", "alpha", ...args)).toMatchObject(refusal);
  }
  const window = await hub.connect();
  expect(await window.call("chats.list", {})).toEqual([]);

  const chat = await openChat(window, machine);
  const nine = () => enclose("nine", Buffer.alloc(9_000_000));
  await expect(uploadFiles(window, chat.session, [nine(), nine(), nine()])).rejects.toThrow("25 MB");
  const upload = { id: randomId(), name: "../../x", bytes: 2 };
  const huge = { upload: { ...upload, bytes: 10_000_001 }, stream: { id: randomId(), window: 1 } };
  await expect(chat.call("upload.put", huge)).rejects.toMatchObject({ kind: "too_large" });
  const longer = [{ ...upload, content: new Blob(["abc"]) }];
  await expect(uploadFiles(window, chat.session, longer)).rejects.toThrow("longer than was announced");
  await expect(chat.send("look", { attachments: [upload] })).rejects.toThrow("has not arrived whole");
  expect(uploadsOf(machine)).toEqual([]);
});

test("an upload lets another session stream, and goes on from what the machine has after a cut link", async () => {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  const proxy = await startProxy(hub);
  const machine = await startMachine(hub, "alpha", { model, url: proxy.url });
  const window = await hub.connect();
  const [chat, other] = [await openChat(window, machine), await openChat(window, machine)];
  const reply = model.holdAfter("before, ");
  await other.send("talk");
  await other.sees("before, ");

  const data = randomBytes(10_000_000);
  const stored = () => uploadsOf(machine).reduce((sum, path) => sum + statSync(path).size, 0);
  let heardAt: number;
  window.on("session.events", () => {
    heardAt ??= stored();
  });
  let heldAtCut: number;
  const mishaps = {
    2: async () => {
      reply.say("during");
      await other.sees("during");
    },
    20: async () => {
      proxy.cut();
      await expect.poll(() => other.view().state).toBe("offline");
      heldAtCut = stored();
      proxy.restore();
    },
  };
  const asked = [];
  const content = {
    slice: (from, to) => ({
      async arrayBuffer() {
        await mishaps[asked.push(from)]?.();
        return data.subarray(from, to);
      },
    }),
  };
  await uploadFiles(window, chat.session, [{ ...enclose("data.bin", data), content }]);
  expect(heldAtCut).toBeGreaterThan(0);
  expect(asked[20]).toBe(heldAtCut);
  expect(heardAt).toBeLessThan(data.length / 2);
  expect(readFileSync(uploadsOf(machine)[0]).equals(data)).toBe(true);
  await reply.finish(", after");
  expect(await other.has(1, "text")).toMatchObject([{ text: "before, during, after" }]);
});
