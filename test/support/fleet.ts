import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { mintSessionId, randomId } from "../../src/base/ids.ts";
import { signIn } from "../../src/cli/commands/login.ts";
import { Connection } from "../../src/client/connection.ts";
import { Follower } from "../../src/client/follower.ts";
import { callHub } from "../../src/client/hub-api.ts";
import { farhandPaths } from "../../src/config/paths.ts";
import { setTrust } from "../../src/config/trust.ts";
import { dialHub } from "../../src/platform/network/dial.ts";
import { ROUTES } from "../../src/protocol/http.ts";
import { jsonLines, newHost } from "./host.ts";
import { hubStore } from "./hub-store.ts";
import { startOneHub, startSeveralHubs } from "./hubs.ts";
import { addUser, isApart, runHub, switchAgentsOn } from "./in-process.ts";
import { writeFiles } from "./scratch.ts";
import { startScriptedModel } from "./scripted-model.ts";
import { newDatabase } from "./services.ts";

/**
 * A hub with agents on and one admin, `ops`. With `services`, which the cluster project
 * gives to every test, it is several hubs behind a balancer that act as one.
 */
export async function startHub({ env = {}, args = [], services = inject("services"), hubs = 2 } = {}) {
  const backing = services && {
    FARHAND_DATABASE: await newDatabase(services.postgres),
    FARHAND_NATS: services.nats,
    FARHAND_SECRET: "5e".repeat(32),
  };
  const host = newHost({ ...backing, ...env });
  const ownEnvironment = Object.keys(env).length > 0;
  const inProcess = !isApart("hub") && args.length === 0 && !ownEnvironment;
  const launch = (port) =>
    inProcess
      ? runHub(host, Number(port), { database: backing?.FARHAND_DATABASE, nats: backing?.FARHAND_NATS })
      : host.start(["hub", "--port", port, ...args]);
  async function startCluster() {
    // Some variables, such as the authorities to trust, are read only when a process starts.
    const setUp = ownEnvironment ? setUpByCommand : setUpInProcess;
    return Promise.all([startSeveralHubs(launch, hubs), setUp(host)]);
  }
  async function startAlone() {
    const { home, key } = inject("template");
    cpSync(join(home, "hub.db"), join(host.farhandHome, "hub/hub.db"));
    return [await startOneHub(launch), key];
  }
  const [first, key] = await (services ? startCluster() : startAlone());
  for (const one of [first, ...(first.hubs ?? [])]) Object.assign(one, clientOf(one.url, key));
  return Object.assign(first, { ...host, ...hubStore(host), addUser: addUser.bind(null, host) });
}

const ADMIN = ["ops", "--admin", "--allow", "run"];

async function setUpInProcess(host) {
  await switchAgentsOn(host);
  return addUser(host, ...ADMIN);
}

async function setUpByCommand(host) {
  await Promise.all([
    host.succeed("hub", "set", "agents", "on"),
    host.succeed("hub", "user", "add", ...ADMIN),
  ]);
  return host.succeed("hub", "key", "create", "ops");
}

/** The ways to call the hub at this URL, by default with this key. */
export function clientOf(hubUrl, key) {
  /** Calls a route of the table by its name, and throws what the hub refuses. */
  const api = (name, input = {}, as = key) =>
    callHub(hubUrl, name, input, { headers: { authorization: `Bearer ${as}` } });
  return {
    key,
    api,

    /** A window's connection, as the CLI and the web app have. */
    async connect(as = key, url = hubUrl) {
      const connection = await Connection.open({
        dial: (signal) => dialHub(new URL(ROUTES.clientSocket, url), as, signal),
      });
      onTestFinished(() => connection.close());
      return connection;
    },

    /** Enrols a machine that has no daemon, and gives its id and credential. */
    async enrol(as = key, hostname = "bare") {
      const id = crypto.randomUUID();
      return { id, ...(await api("machines.enrol", { id, proof: "p".repeat(32), hostname }, as)) };
    },

    request(route, { as = key, method = "GET", body = undefined, headers = {} } = {}) {
      return fetch(new URL(route, hubUrl), {
        method,
        body: JSON.stringify(body),
        headers: {
          ...(as && { authorization: `Bearer ${as}` }),
          ...(body && { "content-type": "application/json" }),
          ...headers,
        },
      });
    },
  };
}

/** What `farhand login` does, without the cost of a process. */
function logIn({ environment }, url, options) {
  return signIn(farhandPaths(environment), new URL(url).href.replace(/\/?$/, "/"), options);
}

/** The config for a test whose model must change things by command, with no card. */
export const UNRESTRICTED = { mode: "auto", sandbox: "off", remote: { max_mode: "auto" } };

/**
 * An enrolled machine whose daemon has linked, on the product's defaults but for `config`. Its roots are trusted, as
 * after `farhand remote enable`. With no `model` it uses the hub's.
 */
export async function startMachine(
  hub,
  hostname,
  {
    model = undefined,
    config = {},
    trusted = true,
    env = {},
    url = hub.url,
    key = hub.key,
    account = {},
  } = {},
) {
  const host = newHost(env, account);
  const own = model && {
    model: "local/scripted",
    providers: { local: { type: "openai-compatible", base_url: model.url } },
  };
  const configure = ({ remote = {}, ...rest }) =>
    host.configure({ ...own, ...rest, remote: { enabled: true, roots: [host.work], ...remote } });
  configure(config);
  if (trusted)
    for (const root of config.remote?.roots ?? [host.work])
      setTrust(farhandPaths(host.environment), root, true);
  await logIn(host, url, { key, name: hostname, enrol: true });
  const machine = {
    ...host,
    hostname,
    configure,
    setRules: (rules) => writeFiles(host.farhandHome, { "permissions.yaml": stringify(rules) }),
    id: JSON.parse(readFileSync(join(host.farhandHome, "state/machine.json"), "utf8")).id,
    daemon: undefined,
    crash: () => machine.daemon.kill("SIGKILL"),
    async restart() {
      machine.daemon = host.startDaemon();
      await machine.daemon.prints("Linked to");
    },
  };
  await machine.restart();
  return machine;
}

/** A hub, a scripted model, and the machine `alpha`, which reaches that model by itself. */
export async function startFleet(options = {}) {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  return { hub, model, machine: await startMachine(hub, "alpha", { model, ...options }) };
}

/** A hub, these machines with a scripted model each, and a laptop that is signed in and has a model too. */
export async function startMachines(hostnames, options = {}) {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  const machines = await Promise.all(
    hostnames.map(async (hostname) => {
      const own = await startScriptedModel();
      return Object.assign(await startMachine(hub, hostname, { model: own, ...options }), { model: own });
    }),
  );
  const laptop = newHost();
  laptop.configure({
    model: "local/scripted",
    providers: { local: { type: "openai-compatible", base_url: model.url } },
  });
  await logIn(laptop, hub.url, { key: hub.key, enrol: false });
  // A daemon that `chat` started leaves by itself, and its home must outlast it.
  onTestFinished(() =>
    expect.poll(() => existsSync(join(laptop.farhandHome, "state/daemon.sock"))).toBe(false),
  );
  return { hub, model, machines, laptop };
}

export function lendModel(
  hub,
  model,
  { type = "openai-compatible", id = "scripted", env = {}, args = ["--agent"], trial = false } = {},
) {
  const where = ["--type", type, "--base-url", model.url, "--model", id];
  if (!trial) where.push("--no-trial");
  return hub.start(["hub", "model", "add", "lent", ...where, ...args], { env }).exited;
}

/** `farhand ask --json`, watched from outside. */
export function startAsk(from, ...args) {
  return watchTurn(from.start(["ask", ...args, "--json"]));
}

export function watchTurn(running) {
  const events = () => jsonLines(running.seen.stdout);
  const tokens = () =>
    events()
      .map(({ type, text }) => (type === "token" ? text : ""))
      .join("");
  return {
    ...running,
    events,
    tokens,
    sees: (text) => expect.poll(tokens).toContain(text),
    async event(type) {
      await expect.poll(() => events().map((event) => event.type)).toContain(type);
      return events().find((event) => event.type === type);
    },
    done: () => running.exited.then(() => events().at(-1)),
  };
}

/** A window on one session, which is made first unless its id is given. */
export async function openChat(connection, machine, existing = undefined) {
  const session = existing ?? mintSessionId(machine.id);
  if (!existing) await connection.call("session.create", { session, kind: "direct" });
  const follower = new Follower(connection, session, { useMirror: true });
  onTestFinished(() => follower.stop());
  const items = (type) => follower.view.transcript.items.filter((item) => item.type === type);
  const chat = {
    session,
    items,
    view: () => follower.view,
    transcript: () => follower.view.transcript,
    call: (method, params = {}) => connection.call(method, { session, ...params }),
    async send(text, terms = {}) {
      const id = terms.id ?? randomId();
      await chat.call("session.send", { id, text, ...terms });
      return id;
    },
    sees: (text) =>
      expect
        .poll(() =>
          chat
            .transcript()
            .drafts.map((draft) => draft.text)
            .join(""),
        )
        .toContain(text),
    /** Waits until there are this many items of a type, and gives them. */
    async has(count, type) {
      await expect.poll(() => items(type).length, { interval: 10 }).toBe(count);
      return items(type);
    },
    answer: (card, answer, more = {}) =>
      chat.call("card.answer", { id: randomId(), card: card.id, answer, ...more }),
  };
  return chat;
}

export function becomes(connection, machine, online) {
  const isOnline = async () =>
    (await connection.call("machines.list", {})).find(({ id }) => id === machine.id).online;
  return expect.poll(isOnline).toBe(online);
}
