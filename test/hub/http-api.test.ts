import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import { Validator } from "@seriousme/openapi-schema-validator";
import { expect, test } from "vitest";
import { readEvents } from "../../src/models/http.ts";
import { HTTP_API } from "../../src/protocol/routes/table.ts";
import { startFleet, startHub, startMachines } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { needProgram } from "../support/programs.ts";

/** Gives the events so far, and a promise for the end of the stream. */
async function stream(hub, body) {
  const stop = new AbortController();
  const headers = { authorization: `Bearer ${hub.key}`, "content-type": "application/json" };
  const response = await fetch(`${hub.url}api/v1/ask`, {
    method: "POST",
    headers,
    body: JSON.stringify(body),
    signal: stop.signal,
  });
  const events = [];
  const ended = readEvents(
    Readable.fromWeb(response.body),
    (data) => events.push(JSON.parse(data)),
    () => undefined,
  ).then(
    () => events,
    () => events,
  );
  const sees = (type) => expect.poll(() => events.map((event) => event.type)).toContain(type);
  return { events, ended, sees, hangUp: () => stop.abort() };
}

test("curl and a key do the main job", async (context) => {
  const curl = needProgram(context, "curl");
  const { hub, model } = await startFleet();
  const call = async (path, ...args) =>
    (
      await promisify(execFile)(curl, [
        "-sS",
        "--noproxy",
        "*",
        "-H",
        `Authorization: Bearer ${hub.key}`,
        ...args,
        `${hub.url}api/v1/${path}`,
      ])
    ).stdout;
  const post = (path, body) => call(path, "-H", "Content-Type: application/json", "-d", JSON.stringify(body));
  model.reply("All is well.");
  const done = JSON.parse(
    (await post("ask", { machines: "alpha", prompt: "How is it?" })).trim().split("data: ").at(-1),
  );
  expect(done).toMatchObject({ type: "done", status: "ok", text: "All is well." });
  expect(JSON.parse(await call(`chats/${done.session}`)).events).toContainEqual(
    expect.objectContaining({ text: "How is it?" }),
  );
  expect(
    JSON.parse(await post("exec", { machines: "alpha", command: "echo hi; exit 3" })).results,
  ).toMatchObject([{ status: "failed", exit_code: 3, stdout: "hi\n" }]);
  expect(await call("exec", "-d", '{"machines":"alpha"}')).toContain("Content-Type: application/json");
  expect(await post("ask", { machines: "beta", prompt: "hi" })).toContain("not_found");

  await hub.api("chats.update", { session: done.session, title: "Checked" });
  await expect.poll(() => hub.api("chats.list")).toMatchObject([{ title: "Checked" }]);
  await call(`chats/${done.session}`, "-X", "DELETE");
  await expect.poll(() => hub.api("chats.list")).toEqual([]);
  const dispatches = await hub.api("audit.list", { kind: "dispatch" });
  expect(dispatches).toMatchObject([
    { action: "exec.run", actor: "ops", target: "alpha" },
    { action: "runs.start", actor: "ops" },
    { action: "session.send", actor: "ops", target: "alpha" },
  ]);
  expect(JSON.stringify(dispatches)).not.toContain("How is it?");
});

test("an ask streams and takes answers to its cards; hanging up stops it, unless it has an id", async () => {
  useProcesses("hub");
  const { hub, model, machine } = await startFleet();
  model.call("ask_user", { question: "Which?" });
  const held = model.holdAfter("So far");
  const turn = await stream(hub, { machines: "alpha", prompt: "Go" });
  await turn.sees("card");
  const [{ session, card }] = await hub.api("cards.list", { machine: "alpha" });
  await hub.api("cards.answer", { session, card: card.id, answer: "reply", note: "This one" });
  await turn.sees("token");
  turn.hangUp();
  await held.hungUp();

  const kept = model.holdAfter("First half");
  const request = { machines: "alpha", prompt: "Again", session, id: "job-1" };
  const first = await stream(hub, request);
  await first.sees("token");
  first.hangUp();
  await hub.crash();
  await kept.finish(", second half");
  await hub.restart();
  await machine.daemon.prints(/Linked to.*Linked to/s);
  expect((await (await stream(hub, request)).ended).at(-1)).toMatchObject({
    type: "done",
    text: "First half, second half",
  });
  expect(model.requests).toHaveLength(3);
});

test("several machines give grouped results, and a command under an id runs once", async () => {
  const { hub, machines } = await startMachines(["web-1", "web-2"]);
  for (const { model } of machines) model.reply("Fine.");
  const events = await (await stream(hub, { machines: "web-*", prompt: "And you?" })).ended;
  expect(events).toMatchObject([
    { type: "result" },
    { type: "result" },
    { type: "results", groups: [{ hostnames: ["web-1", "web-2"], text: "Fine." }] },
  ]);
  const exec = () => hub.api("exec", { machines: "web-*", command: "echo ran | tee -a log", id: "once" });
  expect(await exec()).toEqual(await exec());
  for (const { work } of machines) expect(readFileSync(join(work, "log"), "utf8")).toBe("ran\n");
});

test("the OpenAPI document is valid, and has every route", async () => {
  const document = await (await startHub()).api("openapi");
  const validator = new Validator();
  expect(await validator.validate(document)).toEqual({ valid: true });
  validator.resolveRefs();
  const operations = Object.values(document.paths).flatMap(Object.values);
  expect(operations.map(({ operationId }) => operationId).sort()).toEqual(Object.keys(HTTP_API).sort());
  expect(document.paths["/api/v1/exec"].post.requestBody.content["application/json"].schema.required).toEqual(
    ["machines", "command"],
  );
});

test("a request with no body may still say that it is JSON", async () => {
  const hub = await startHub();
  const { id } = await hub.enrol();
  const headers = { "content-type": "application/json" };
  expect((await hub.request(`api/v1/machines/${id}`, { method: "DELETE", headers })).status).toBe(200);
  expect(await hub.api("machines.list")).toEqual([]);
});
