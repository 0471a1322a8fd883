import { expect, onTestFinished, test } from "vitest";
import { mintSessionId } from "../../src/base/ids.ts";
import { Connection } from "../../src/client/connection.ts";
import { dialHub } from "../../src/platform/network/dial.ts";
import { GRANT_HEADER, ROUTES } from "../../src/protocol/http.ts";
import { DEVICE_CLIENT, DEVICE_GRANT } from "../../src/protocol/routes/sign-in.ts";
import { linkBareMachine } from "../support/bare-machine.ts";
import { DAY, HOUR, MINUTE, SECOND, startClock } from "../support/clock.ts";
import { openChat, startHub, startMachine } from "../support/fleet.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { signIn } from "../support/sign-in.ts";

const REFUSED = { kind: "auth" };
const GRANT_EXPIRED = "This turn's grant has expired";

async function startTimedHub() {
  const clock = startClock();
  return { clock, hub: await startHub() };
}

const keyFor = async (hub, ms) => hub.api("keys.create", { expires_in: ms / SECOND });

/** A device that has asked to sign in. `poll` gives OAuth's word for how that stands. */
async function startDevice(hub) {
  const { device_code, user_code: code } = await hub.api("device.start", { client_id: DEVICE_CLIENT });
  const body = { client_id: DEVICE_CLIENT, grant_type: DEVICE_GRANT, device_code };
  async function poll() {
    const response = await hub.request("api/v1/oauth/token", { as: null, method: "POST", body });
    return (await response.json()).error;
  }
  return { code, poll };
}

/** Lends a model whose reply costs 7 micro-credits. Gives a function that calls it as a machine, and says "ok" or why not. */
async function lendPricedModel(hub) {
  const model = await startScriptedModel();
  const prices = { input: 0, cached_input: 0, output: 1_000_000 };
  const where = { type: "openai-compatible", base_url: model.url, model: "scripted" };
  model.passTrial();
  await hub.api("models.save", { name: "lent", ...where, agent: true, prices });
  const request = {
    system: "",
    tools: [],
    messages: [{ role: "user", content: [{ type: "text", text: "Hi" }] }],
  };
  return async ({ credential }, headers = {}) => {
    model.reply("Hello.");
    const response = await hub.request(ROUTES.gateway, {
      as: credential,
      method: "POST",
      body: { request },
      headers,
    });
    const text = await response.text();
    return response.ok ? "ok" : JSON.parse(text).error.message;
  };
}

/** A machine that has been sent a message, with the header and the socket that use that turn's grant. */
async function holdGrant(hub) {
  const machine = await linkBareMachine(hub);
  const message = { session: mintSessionId(machine.id), id: "turn", text: "Go" };
  void (await hub.connect()).call("session.send", message).catch(() => undefined);
  await expect.poll(() => machine.unanswered).toHaveLength(1);
  const headers = { [GRANT_HEADER]: machine.unanswered[0].caller.grant };
  const onward = await Connection.open({
    dial: (signal) => dialHub(new URL(ROUTES.onwardSocket, hub.url), machine.credential, signal, headers),
  });
  onTestFinished(() => onward.close());
  return { machine, headers, onward };
}

test("an invitation lasts seven days", async () => {
  const { clock, hub } = await startTimedHub();
  const { workspace } = await hub.api("session.get");
  const { link } = await hub.api("users.invite", { name: "dev", workspace: workspace.id });
  const token = link.split("=")[1];

  await clock.advance(7 * DAY - 1);
  expect(await hub.api("invitation.read", { token })).toEqual({ name: "dev" });
  await clock.advance(1);
  await expect(hub.api("invitation.accept", { token, password: "a long password" })).rejects.toThrow(
    "has been used or has expired",
  );
});

test("a sign-in link lasts a day", async () => {
  const { clock, hub } = await startTimedHub();
  // Only the command line makes links. It keeps real time, so their day begins up to a minute late.
  const newLink = async () => ({ key: (await hub.succeed("hub", "user", "link", "ops")).split("=")[1] });
  const [first, second] = [await newLink(), await newLink()];

  await clock.advance(DAY);
  await expect(signIn(hub, first)).resolves.toBeDefined();
  await clock.advance(MINUTE);
  await expect(signIn(hub, second)).rejects.toMatchObject(REFUSED);
});

test("a browser stays signed in for 30 days, however lately it was used", async () => {
  const { clock, hub } = await startTimedHub();
  const browser = await signIn(hub, { key: hub.key });

  await clock.advance(30 * DAY - 1);
  expect(await browser("session.get")).toMatchObject({ user: { name: "ops" } });
  await clock.advance(1);
  await expect(browser("session.get")).rejects.toMatchObject(REFUSED);
});

test("a key is refused from the moment that it expires, and so is all that was made with it", async () => {
  const { clock, hub } = await startTimedHub();
  const { key } = await keyFor(hub, DAY);
  const child = await hub.api("keys.create", {}, key);
  const browser = await signIn(hub, { key });
  const use = () =>
    Promise.allSettled([
      hub.api("session.get", {}, key),
      hub.api("session.get", {}, child.key),
      browser("session.get"),
    ]);

  await clock.advance(DAY - 1);
  expect(await use()).toMatchObject(Array(3).fill({ status: "fulfilled" }));
  await clock.advance(1);
  expect(await use()).toMatchObject(Array(3).fill({ reason: REFUSED }));
});

test("an open socket takes no more calls once its key has expired", async () => {
  const { clock, hub } = await startTimedHub();
  const client = await hub.connect((await keyFor(hub, DAY)).key);

  await clock.advance(DAY - 1);
  expect(await client.call("machines.list", {})).toEqual([]);
  await clock.advance(1);
  await expect(client.call("machines.list", {})).rejects.toMatchObject(REFUSED);
});

test("a running turn is stopped when the key that began it expires", async () => {
  const { clock, hub } = await startTimedHub();
  const model = await startScriptedModel();
  const machine = await startMachine(hub, "alpha", { model });
  const [expiring, revoked] = [await keyFor(hub, HOUR), await hub.api("keys.create")];
  async function startTurn({ key }) {
    const reply = model.holdAfter("Working");
    const chat = await openChat(await hub.connect(key), machine);
    await chat.send("Go");
    await chat.sees("Working");
    return { chat, reply };
  }

  await clock.advance(HOUR - 1);
  const [turn, marker] = [await startTurn(expiring), await startTurn(revoked)];
  // The hub reviews all work at once, so when this turn has been stopped, the other has been spared.
  await hub.api("keys.revoke", { key: revoked.id });
  await marker.reply.hungUp();
  await turn.reply.say(", still");
  await turn.chat.sees("Working, still");

  await clock.advance(1);
  await turn.reply.hungUp();
  const chat = await openChat(await hub.connect(), machine, turn.chat.session);
  expect(await chat.has(1, "done")).toMatchObject([{ status: "cancelled" }]);
});

test("a device code lasts ten minutes", async () => {
  const { clock, hub } = await startTimedHub();
  const { code, poll } = await startDevice(hub);

  await clock.advance(10 * MINUTE - 1);
  expect(await poll()).toBe("authorization_pending");
  expect(await hub.api("device.read", { code })).toMatchObject({ code });
  await clock.advance(2);
  expect(await poll()).toBe("expired_token");
  await expect(hub.api("device.answer", { code, approve: true })).rejects.toMatchObject({
    kind: "not_found",
  });
});

test("a device that polls again within a second is told to slow down", async () => {
  const { clock, hub } = await startTimedHub();
  const { poll } = await startDevice(hub);
  await poll();

  await clock.advance(SECOND - 1);
  expect(await poll()).toBe("slow_down");
  await clock.advance(SECOND);
  expect(await poll()).toBe("authorization_pending");
});

test("ten wrong passwords close an account until 15 minutes after the first", async () => {
  const { clock, hub } = await startTimedHub();
  const guess = () => signIn(hub, { name: "ops", password: "not the password" }).catch(({ kind }) => kind);
  await guess();
  await clock.advance(5 * MINUTE);
  for (let count = 2; count <= 10; count++) expect(await guess()).toBe("auth");

  await clock.advance(10 * MINUTE - 1);
  expect(await guess()).toBe("rate_limited");
  await clock.advance(1);
  expect(await guess()).toBe("auth");
});

test("a grant starts work on other machines for two hours", async () => {
  const { clock, hub } = await startTimedHub();
  const far = await startMachine(hub, "far");
  const { onward } = await holdGrant(hub);
  const startChat = () => onward.call("session.create", { session: mintSessionId(far.id), kind: "direct" });

  await clock.advance(2 * HOUR);
  expect(await startChat()).toEqual({});
  await clock.advance(1);
  await expect(startChat()).rejects.toThrow(GRANT_EXPIRED);
});

test("a grant follows the work that it began for a day", async () => {
  const { clock, hub } = await startTimedHub();
  const far = await startMachine(hub, "far");
  const { onward } = await holdGrant(hub);
  const session = mintSessionId(far.id);
  await onward.call("session.create", { session, kind: "direct" });
  const follow = () => onward.call("session.subscribe", { session, after: 0 });

  await clock.advance(DAY);
  expect(await follow()).toMatchObject({ events: [{ type: "session" }] });
  await clock.advance(1);
  await expect(follow()).rejects.toThrow(GRANT_EXPIRED);
});

test("a grant pays for model calls for a day", async () => {
  const { clock, hub } = await startTimedHub();
  const callModel = await lendPricedModel(hub);
  const { machine, headers } = await holdGrant(hub);

  await clock.advance(DAY);
  expect(await callModel(machine, headers)).toBe("ok");
  await clock.advance(1);
  expect(await callModel(machine, headers)).toContain(GRANT_EXPIRED);
});

test("a spent budget starts afresh on the first of the month, in UTC", async () => {
  const { clock, hub } = await startTimedHub();
  const callModel = await lendPricedModel(hub);
  const machine = await hub.enrol();
  await callModel(machine);
  await hub.api("users.update", { user: "ops", budget: 7 });
  const today = new Date();

  await clock.advance(Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + 1) - today.getTime() - 1);
  expect(await callModel(machine)).toContain("ops has used 0.000007 of a monthly budget of 0.000007");
  await clock.advance(1);
  expect(await hub.api("account.get")).toMatchObject({ spent: 0 });
  expect(await callModel(machine)).toBe("ok");
});

test("each hour the hub removes the keys, device codes and counts of attempts that have expired", async () => {
  const { clock, hub } = await startTimedHub();
  const expiring = `SELECT 'key' AS kind FROM credentials WHERE expires IS NOT NULL
    UNION ALL SELECT 'device code' FROM device_requests UNION ALL SELECT 'attempts' FROM attempts`;
  const stored = async () => (await hub.query(expiring)).map(({ kind }) => kind);
  await keyFor(hub, MINUTE);
  await keyFor(hub, 90 * MINUTE);
  await startDevice(hub);

  await clock.advance(HOUR - 1);
  expect(await stored()).toEqual(["key", "key", "device code", "attempts"]);
  await clock.advance(1);
  expect(await stored()).toEqual(["key"]);
  await clock.advance(HOUR);
  expect(await stored()).toEqual([]);
});
