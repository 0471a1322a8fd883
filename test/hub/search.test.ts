import { join } from "node:path";
import { expect, test } from "vitest";
import { deleteChat, renameChat } from "../../src/client/session.ts";
import { openChat, startFleet, startHub } from "../support/fleet.ts";
import { addChats, addMachines, addMessages } from "../support/many.ts";
import { everythingIn } from "../support/scratch.ts";

/** A hub with a chat for each list of messages, none of them indexed yet, as after an upgrade. */
async function hubWith(chats) {
  const hub = await startHub();
  await addMachines(hub, chats.length);
  await addChats(hub, chats.length);
  for (const [index, texts] of chats.entries()) await addMessages(hub, `Chat ${index}`, texts);
  const search = (search, more = {}) => hub.api("chats.list", { search, ...more });
  const numbers = async (query) =>
    (await search(query)).map(({ title }) => Number(title.slice(5))).sort((a, b) => a - b);
  return { hub, search, numbers };
}

test("words are found in any order, case and script, and a query is only text", async () => {
  const { numbers } = await hubWith([
    ["Überprüfung der Größe", "nginx was restarted"],
    ["Перезапуск СЕРВЕРА", "ΟΔΟΣ İstanbul"],
    ["web-1 is at 10.0.0.1, see /etc/nginx/sites-enabled/default"],
    ["web-10 is at 10.0.0.15, and 1 more at 10.0.1.0", "/etc/default/nginx"],
    ["请检查磁盘空间。", "サーバーを再起動してnginxを確認", "서버를 재시작"],
    ["盘点磁带 🔥", "it's 100% NEAR done\0after", "max_connections"],
    [
      `${Array.from({ length: 1_999 }, (_, at) => `w${at}`).join(" ")} db-7.internal ${"y".repeat(5_000)} last`,
    ],
  ]);
  const expected = {
    "größe überprüfung": [0],
    "UBERPRUFUNG GROSSE": [0],
    "U\u0308berpr": [0],
    "restart größe": [0],
    "größe сервера": [],
    "сервер ПЕРЕЗАПУСК": [1],
    "οδος istanbul": [1],
    ng: [0, 2, 3, 4],
    ginx: [],
    "web-1": [2],
    "web-10": [3],
    "web-": [2, 3],
    "10.0.0.1": [2],
    "10.0.0": [2, 3],
    "/etc/nginx/sites-en": [2],
    "default/nginx": [3],
    磁盘: [4],
    磁: [4, 5],
    "再起動 ｻｰﾊﾞｰ": [4],
    nginxを: [4],
    서버: [4],
    "🔥": [5],
    "it's 100%": [5],
    "after connections": [5],
    "db-7.internal last w0": [6],
    ["y".repeat(100)]: [6],
    "chat 3 nginx": [3],
    NEAR: [5],
    "nginx OR сервера": [],
    '"größe" -nginx*': [0],
    "words:nginx": [],
    "größe:* & !(nginx) \\": [0],
    "%": [],
    n_inx: [],
    "'); DROP TABLE chats; --": [],
    [Array.from({ length: 100 }, (_, at) => String.fromCodePoint(0x4e00 + at)).join(" ")]: [],
  };
  // The first search indexes the chats, so that the index answers the rest.
  await numbers("anything");
  const found = {};
  for (const query of Object.keys(expected)) found[query] = await numbers(query);
  expect(found).toEqual(expected);
});

test("a match is the latest message with the most words, cut to a line in which they are marked", async () => {
  const long = `${"Some words before. ".repeat(20)}The\n\nDISK of Wéb-1 is full. ${"More after. ".repeat(30)}`;
  const { search } = await hubWith([["the disk of web-1", long, "another disk"]]);
  const [{ match }] = await search("web-1 disk");
  expect(match).toMatchObject({
    seq: 2,
    snippet: expect.stringMatching(/^….{0,30}The DISK of Wéb-1 is full.{99,150}…$/),
  });
  expect(match.marks.map((mark) => match.snippet.slice(...mark))).toEqual(["DISK", "Wéb-1"]);
  expect(await search("chat")).toEqual([expect.not.objectContaining({ match: expect.anything() })]);
});

test("a word that is too common for the index is still found everywhere, a page at a time", async () => {
  const { search, numbers } = await hubWith([Array(5_100).fill("common"), ["common rare"], ["rare"]]);
  await numbers("anything");
  expect([await numbers("common"), await numbers("common rare")]).toEqual([[0, 1], [1]]);
  const [first] = await search("common", { limit: 1 });
  const rest = await search("common", { after: `${first.created},${first.id}` });
  expect([first, ...rest].map(({ title }) => title)).toEqual(["Chat 0", "Chat 1"]);
});

test("a search gives the chats of fan-outs last, and pages through them all", async () => {
  const { hub, search } = await hubWith(Array(9).fill(["disk"]));
  await hub.query("UPDATE chats SET fan_out = 1 WHERE title IN ('Chat 1', 'Chat 3', 'Chat 7')");
  const found = [];
  for (let page = await search("disk", { limit: 2 }); page.length > 0; ) {
    found.push(...page.map(({ title }) => Number(title.slice(5))));
    const last = page.at(-1);
    // A cursor outlasts its chat.
    await hub.api("chats.delete", { session: last.id });
    page = await search("disk", { limit: 2, after: `${last.created},${last.id}` });
  }
  expect(found).toEqual([8, 0, 2, 4, 5, 6, 7, 1, 3]);
});

test("a chat is found as it grows and is renamed, only by those who may read it, and not once it is deleted", async () => {
  const { hub, model, machine } = await startFleet();
  const [ops, eve] = [await hub.connect(), await hub.connect(await hub.addUser("eve"))];
  const found = async (window, search) => (await window.call("chats.list", { search })).length;
  const chat = await openChat(ops, machine);
  for (const word of ["quince", "medlar"]) {
    model.reply(`A ${word}.`);
    await chat.send("Name a fruit");
    await expect.poll(() => found(ops, `${word} quince`)).toBe(1);
  }
  await renameChat(ops, chat.session, "Übersicht для сада");
  await expect.poll(() => found(ops, "САДА übersicht medlar")).toBe(1);

  expect([await found(eve, "quince"), await found(eve, "сада")]).toEqual([0, 0]);
  await ops.call("chats.share", { session: chat.session, access: "watch" });
  expect(await found(eve, "quince")).toBe(1);
  await ops.call("chats.share", { session: chat.session, access: null });
  expect(await found(eve, "quince")).toBe(0);

  await deleteChat(ops, chat.session);
  await expect.poll(() => found(ops, "quince")).toBe(0);
  await expect.poll(hub.everythingStored).not.toMatch(/quince|medlar/);
});

test("no word of a deleted chat is left in the pages of SQLite's index", async (context) => {
  const texts = (word) => Array.from({ length: 3_000 }, (_, at) => `${word}${at}x ${word}${at}y`);
  const { hub, search } = await hubWith([texts("marzipan"), texts("liquorice")]);
  if (hub.environment.FARHAND_DATABASE)
    context.skip("PostgreSQL keeps deleted rows until it reuses the room");
  await search("anything");
  const [{ id }] = await search("marzipan7x");
  await (await hub.connect()).call("chats.delete", { session: id });
  await expect.poll(() => everythingIn(join(hub.farhandHome, "hub")).includes("marzip")).toBe(false);
  expect(await search("liquorice7x")).toHaveLength(1);
});
