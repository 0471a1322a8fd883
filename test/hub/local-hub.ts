import { expect, onTestFinished } from "vitest";
import { FarhandError } from "../../src/base/errors.ts";
import { mintSessionId } from "../../src/base/ids.ts";
import { callHub } from "../../src/client/hub-api.ts";
import { farhandPaths } from "../../src/config/paths.ts";
import { issueCredential } from "../../src/hub/auth/credentials.ts";
import { addMember } from "../../src/hub/auth/users.ts";
import { startHub } from "../../src/hub/hub.ts";
import { writeSetting } from "../../src/hub/store/settings.ts";
import { dialHub } from "../../src/platform/network/dial.ts";
import { ROUTES } from "../../src/protocol/http.ts";
import { Peer } from "../../src/protocol/peer.ts";
import { scratch } from "../support/scratch.ts";

/** A real hub in this process, on SQLite and a loopback port, with agents on and an `owner` who may do everything. */
export async function startLocalHub() {
  const logged = [];
  const note = (message) => logged.push(message);
  const hub = await startHub({
    paths: farhandPaths({ FARHAND_HOME: scratch() }),
    webFolder: scratch({ "index.html": "", "assets/app.js": "" }),
    log: { debug() {}, info() {}, warn: note, error: note },
    host: "127.0.0.1",
    port: 0,
    maxSockets: 100,
    maxRate: 1_000,
    drain: 0,
    tryModel: async () => undefined,
  });
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= hub.close());
  onTestFinished(close);
  await writeSetting(hub.db, "agents", "on");

  async function dial(route, key, { headers = {}, ...options } = {}) {
    const socket = await dialHub(
      new URL(route, hub.site.localUrl),
      key,
      new AbortController().signal,
      headers,
    );
    const peer = new Peer(socket, { role: "dialler", ...options });
    await peer.greeted;
    return peer;
  }

  async function addPerson(name, permissions) {
    const { user, workspace } = await addMember(hub.db, {
      name,
      workspace: "team",
      admin: false,
      permissions,
    });
    const key = await issueCredential(hub.db, { kind: "api", user: user.id, workspace: workspace.id });
    const api = (route, input) =>
      callHub(hub.site.localUrl, route, input, { headers: { authorization: `Bearer ${key}` } });
    return { person: { id: user.id, name }, api, client: await dial(ROUTES.clientSocket, key) };
  }

  const owner = await addPerson("owner", ["run", "terminal"]);
  return { ...hub, logged, close, dial, addPerson, owner };
}

/**
 * One of the owner's machines, played by the test over a real link. It serves the mirror from `logs`, keeps every call
 * in `calls`, and answers with `{}` whatever is not in `answers`.
 */
export async function playMachine(hub, hostname = "alpha") {
  const id = crypto.randomUUID();
  const { credential } = await hub.owner.api("machines.enrol", { id, proof: "p".repeat(32), hostname });
  const logs = new Map();
  const headOf = (session) => logs.get(session).events.at(-1)?.seq ?? 0;

  const answers = {
    "mirror.cards": () => [],
    "mirror.heads": ({ after = "" }) =>
      [...logs.keys()]
        .sort()
        .filter((session) => session > after)
        .map((session) => ({ ...logs.get(session), events: undefined, session, seq: headOf(session) })),
    "mirror.read"({ session, after, anchor }) {
      const { events } = logs.get(session);
      if (anchor && !events.some(({ seq, at }) => seq === anchor.seq && at === anchor.at))
        throw new FarhandError("conflict", "The log lacks that event.");
      const page = events.filter(({ seq }) => seq > after).slice(0, machine.pageLength);
      const through = page.at(-1)?.seq ?? after;
      return { session, after, through, events: page, more: through < headOf(session) };
    },
  };

  const machine = {
    id,
    credential,
    logs,
    answers,
    calls: [],
    pageLength: 100,
    peer: undefined,
    /** The methods of the calls that people have made, in the order that they came. */
    heard: () => machine.calls.filter(({ caller }) => caller).map(({ method }) => method),

    async link() {
      machine.peer = await hub.dial(ROUTES.machineLink, credential, {
        onCall(call) {
          machine.calls.push(call);
          return answers[call.method]?.(call.params) ?? {};
        },
      });
      await machine.peer.call("link.open", { os: "", arch: "", version: "" });
    },

    async unlink() {
      machine.peer.close();
      const listed = async () =>
        (await hub.owner.client.call("machines.list", {})).find((one) => one.id === id);
      await expect.poll(listed).toMatchObject({ online: false });
    },

    /** Adds events to a log without telling the hub, and gives their span. */
    write(session, ...added) {
      const after = headOf(session);
      const events = added.map((event, index) => ({ seq: after + index + 1, at: 1, ...event }));
      logs.get(session).events.push(...events);
      return { session, after, through: headOf(session), events };
    },

    tell: (session, ...added) => machine.peer.notify("session.events", machine.write(session, ...added)),

    /** Starts a log, and tells the hub if there is a link. */
    begin(author = hub.owner.person, audience = undefined) {
      const session = mintSessionId(id);
      logs.set(session, { events: [], deleted: false, audience });
      machine.tell(session, { type: "session", kind: "direct", directory: "/", mode: "manual", author });
      return session;
    },

    /** Starts a chat of the owner's, and waits for the hub's copy. The mirror has then taken all that was sent before. */
    async mirroredChat() {
      const session = machine.begin();
      await expect
        .poll(() => hub.owner.client.call("chats.list", {}))
        .toContainEqual(expect.objectContaining({ id: session }));
      return session;
    },
  };
  await machine.link();
  return Object.assign(machine, { chat: await machine.mirroredChat() });
}
