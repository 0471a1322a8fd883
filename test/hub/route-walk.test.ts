import { expect, onTestFinished, test } from "vitest";
import { Connection } from "../../src/client/connection.ts";
import { routeUrl } from "../../src/client/hub-api.ts";
import { dialHub } from "../../src/platform/network/dial.ts";
import { ROUTES } from "../../src/protocol/http.ts";
import { MACHINE_METHODS } from "../../src/protocol/machine-methods.ts";
import { HUB_METHODS, LINK_METHODS, MIRROR_METHODS } from "../../src/protocol/methods.ts";
import { hasBody } from "../../src/protocol/routes/route.ts";
import { HTTP_API } from "../../src/protocol/routes/table.ts";
import { openChat, startFleet } from "../support/fleet.ts";
import { handshake } from "../support/handshake.ts";

/*
 * Every route and method is called, with input that is valid and aimed at an admin's things, by each kind of stranger.
 * What each may do is listed here by hand. Anything else must be refused, so a new route is closed until it is listed.
 */

const FOR_ANYONE = ["session.options", "device.start", "device.token", "openapi", "ready"];
const FOR_ANY_PERSON = [
  ...FOR_ANYONE,
  "session.get",
  "session.endAll",
  "account.get",
  "account.locate",
  "keys.list",
  "keys.create",
  "machines.list",
  "machines.enrol",
  "chats.list",
  "schedules.list",
  "triggers.list",
  "notices.list",
  "notices.dismiss",
  "webhooks.hosts",
  "socket.window",
];

const MAY_USE = {
  anonymous: FOR_ANYONE,
  "a member of another workspace": [...FOR_ANY_PERSON, "gateway.personal"],
  "a member without the permission": [...FOR_ANY_PERSON, "members.list"],
  "a machine credential": [...FOR_ANYONE, "gateway", "lentModels", "auditHead", "upgrade", "socket.link"],
  "an enrolment key": [...FOR_ANYONE, "machines.enrol"],
};

const MAY_CALL = [
  "machines.list",
  "machines.locate",
  "machines.changes",
  "chats.changes",
  "lists.sum",
  "runs.list",
  "workspaces.list",
  "chats.list",
  "inbox.list",
  "session.unsubscribe",
];
const REFUSALS = ["auth", "denied", "not_found"];

async function stage() {
  const { hub, machine, model } = await startFleet();
  const chat = await openChat(await hub.connect(), machine);
  await chat.send("!echo top-secret");
  await chat.has(1, "done");
  const { user, workspace } = await hub.api("session.get");
  await hub.api("machines.update", { machine: machine.id, name: "top-secret" });
  const strangers = {
    anonymous: null,
    "a member of another workspace": await hub.addUser(
      "far",
      "--allow",
      "run,terminal",
      "--workspace",
      "other",
    ),
    "a member without the permission": await hub.addUser("viewer"),
    "a machine credential": (await hub.enrol()).credential,
    "an enrolment key": (await hub.api("keys.create", { kind: "enrol" })).key,
  };
  const upload = { id: "0123456789abcdef", name: "a", bytes: 0 };
  const values = {
    ...{
      machine: machine.id,
      machines: machine.id,
      successor: machine.id,
      session: chat.session,
      user: user.id,
      workspace: workspace.id,
    },
    ...{
      key: (await hub.api("keys.list")).at(-1).id,
      expires: "2020-01-01T00:00:00Z",
      code: "BCDF-GHJK",
      approve: true,
      admin: true,
    },
    ...{
      name: "taken",
      title: "taken",
      access: "drive",
      password: "long enough now",
      token: "fh_invite_wrong",
      on: false,
    },
    ...{
      id: crypto.randomUUID(),
      proof: "p".repeat(32),
      hostname: "walker",
      card: "c",
      answer: "allow",
      turn: "t",
    },
    ...{
      prompt: "Touch walked.",
      text: "!touch walked",
      command: "touch walked",
      client: "c",
      host: "localhost",
      port: 1,
      call: "c",
      pid: 1,
    },
    ...{
      client_id: "farhand",
      grant_type: "g",
      device_code: "d",
      label: "l",
      issuer: model.url,
      type: "openai",
      base_url: model.url,
      model: "m",
    },
    ...{
      request: { system: "", messages: [], tools: [] },
      list: "alpha",
      query: "",
      after: 0,
      offset: 0,
      upload,
      shared: false,
      leases: [],
    },
    ...{ stream: { id: "0".repeat(16), window: 1 }, path: "a", sources: ["a"], target: "a", names: ["a"] },
    ...{ terminal: "t", window: "w", size: { cols: 80, rows: 24 }, number: 1 },
    ...{ shell: "s", os: "", arch: "", version: "", build: "", digests: [], seq: 1 },
    ...{ run: "0123abcd", plan: { task: { command: "touch walked" } }, commands: ["touch walked"], held: {} },
    ...{ cron: "@daily", paused: true, secret: "s", ids: [], hosts: [] },
    ...{ endpoint: model.url, keys: { p256dh: "B".repeat(87), auth: "a".repeat(22) } },
  };
  const special = {
    "session.create": { kind: "direct" },
    "terminal.write": { keys: "touch walked\r" },
    "schedules.add": { prompt: undefined },
    "account.locate": { kind: "machine", id: machine.id },
    "runs.start": { machines: [machine.id] },
    "runs.retry": { version: 0 },
    "lists.sum": { list: "chats" },
    "audit.extend": { after: { entries: 0, hash: "" } },
    "audit.copy": { after: { entries: 0, hash: "" }, entries: [] },
    "audit.calls": { order: "oldest", limit: 10 },
  };
  /** Fails the test if a route needs a field that is not above, since a refusal of bad input would prove nothing. */
  const inputFor = (name, schema) => {
    const all = { ...values, ...special[name] };
    const fitting = Object.entries(schema.shape).flatMap(([field, type]) =>
      type.safeParse(all[field]).success ? [[field, all[field]]] : [],
    );
    const input = Object.fromEntries(fitting);
    expect(schema.safeParse(input).error, name).toBeUndefined();
    return input;
  };
  const untouched = async () => {
    expect(await hub.api("chats.list")).toMatchObject([{ title: "!echo top-secret" }]);
    expect((await hub.api("machines.list")).find(({ id }) => id === machine.id)).toMatchObject({
      name: "top-secret",
      online: true,
    });
    expect(chat.items("message")).toHaveLength(1);
  };
  return { hub, strangers, inputFor, untouched };
}

test("every route refuses whoever it is not for", async () => {
  const { hub, strangers, inputFor, untouched } = await stage();
  // It ends the credential that calls it, so it goes last.
  const { "session.end": _last, ...routes } = HTTP_API;

  for (const [who, key] of Object.entries(strangers)) {
    const headers = key ? { authorization: `Bearer ${key}` } : {};
    const admitted = [];
    for (const [name, route] of Object.entries(routes)) {
      const input = inputFor(name, route.input);
      if (name === "machines.enrol") input.id = crypto.randomUUID();
      if (route.style === "socket") {
        if ((await handshake(hub, route.path, headers)) === 101) admitted.push(name);
        continue;
      }
      const body = hasBody(route) ? input : undefined;
      const response = await hub.request(routeUrl(hub.url, name, input), {
        as: key,
        method: route.method,
        body,
      });
      const text = await response.text();
      expect(response.status, `${name} as ${who}: ${text}`).toBeLessThan(500);
      expect(text, `${name} as ${who}`).not.toMatch(
        who.includes("without") ? /echo top-secret/ : /top-secret/,
      );
      expect(text).not.toContain("This hub has no ");
      if (response.ok || !REFUSALS.includes(JSON.parse(text).error.kind)) admitted.push(name);
    }
    expect(admitted.sort(), who).toEqual(MAY_USE[who].toSorted());
    expect((await hub.request(ROUTES.session, { as: key, method: "DELETE" })).status).toBe(key ? 200 : 401);
  }
  await untouched();
});

test("every socket method refuses whoever it is not for", async () => {
  const { hub, strangers, inputFor, untouched } = await stage();
  const methods = Object.entries({ ...MACHINE_METHODS, ...HUB_METHODS, ...LINK_METHODS, ...MIRROR_METHODS });
  const dial = (route, key) =>
    Connection.open({
      dial: (signal) => dialHub(new URL(route, hub.url), key ?? "", signal),
      onCall: () => [],
    }).catch(() => undefined);
  const expected = {
    "a member of another workspace": MAY_CALL,
    // These two reach only what the caller started.
    "a member without the permission": [...MAY_CALL, "machines.resolve", "jobs.list", "forward.close"],
    "a machine credential": Object.keys(LINK_METHODS),
  };

  for (const [who, key] of Object.entries(strangers)) {
    const admitted = [];
    for (const route of [ROUTES.clientSocket, ROUTES.onwardSocket, ROUTES.machineLink]) {
      const connection = await dial(route, key);
      onTestFinished(() => connection?.close());
      for (const [name, { params }] of connection ? methods : []) {
        const kind = await connection.call(name, inputFor(name, params)).then(
          () => "answered",
          (error) => error.kind,
        );
        if (![...REFUSALS, "unsupported"].includes(kind)) admitted.push(name);
      }
    }
    expect(admitted.sort(), who).toEqual(expected[who]?.toSorted() ?? []);
  }
  await untouched();
});
