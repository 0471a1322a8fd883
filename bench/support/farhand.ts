import { readFileSync } from "node:fs";
import { join } from "node:path";
import { deferred } from "../../src/base/async.ts";
import { mintSessionId, randomId } from "../../src/base/ids.ts";
import { VERSION } from "../../src/base/version.ts";
import { Connection } from "../../src/client/connection.ts";
import { Follower } from "../../src/client/follower.ts";
import { callHub } from "../../src/client/hub-api.ts";
import { SessionLog } from "../../src/daemon/store/log.ts";
import { SessionStore } from "../../src/daemon/store/store.ts";
import { dialHub } from "../../src/platform/network/dial.ts";
import { ROUTES } from "../../src/protocol/http.ts";
import { NO_USAGE } from "../../src/protocol/model.ts";
import { Peer } from "../../src/protocol/peer.ts";
import { Masker } from "../../src/secrets/masker.ts";

const TURNS_BETWEEN_SUMMARIES = 50;

export const REPLY = `The disk on **/var** is at 91%. Most of it is old logs:

- \`/var/log/nginx\`: 14 GB
- \`/var/log/journal\`: 4 GB

\`\`\`sh
journalctl --vacuum-size=500M
\`\`\`

`;

/** A hub, the machine `alpha` and a window's connection to them. */
export async function startFarhand({ host }, model, name = "", settings = {}) {
  const hub = host(`hub${name}`);
  await hub.run("hub", "user", "add", "ops", "--admin", "--allow", "run");
  await hub.run("hub", "set", "agents", "on");
  const key = await hub.run("hub", "key", "create", "ops");
  const [, url] = await hub.start(["hub", "--port", "0", "--max-rate", "10000"], /Listening on (\S+)\n/);
  const machine = host(`alpha${name}`, (work) => ({
    ...model.config,
    mode: "auto",
    sandbox: "off",
    ...settings,
    remote: { enabled: true, roots: [work], max_mode: "auto", require_trust: false },
  }));
  await machine.run("login", url, "--key", key, "--name", "alpha");
  const { pid } = await machine.start(["daemon"], /Linked to/);
  const { id } = JSON.parse(readFileSync(join(machine.home, "state/machine.json"), "utf8"));
  const window = await Connection.open({
    dial: (signal) => dialHub(new URL(ROUTES.clientSocket, url), key, signal),
  });
  const api = (route, input) => callHub(url, route, input, { headers: { authorization: `Bearer ${key}` } });
  const followers = [];
  return {
    close() {
      for (const follower of followers) follower.stop();
      window.close();
    },
    url,
    key,
    api,
    window,
    machine: { ...machine, id, pid },

    /** Its earlier turns are written straight into the machine's log, with summaries as a long chat has them. */
    async newChat(messages = 0) {
      const session = mintSessionId(id);
      await window.call("session.create", { session, kind: "agent" });
      if (messages === 0) return session;
      writeHistory(join(machine.home, "state/sessions.db"), session, messages / 2);
      // The daemon remembers the row that it last wrote, so it is made to write another.
      await window.call("session.create", { session: mintSessionId(id), kind: "exec" });
      return session;
    },

    /** Opens a chat as the app does, and resolves once it is current. */
    async follow(session) {
      const live = deferred();
      let turn = null;
      const follower = new Follower(window, session, {
        recent: true,
        onView: ({ state }) => state === "live" && live.resolve(),
        onEvent(event) {
          if (event.type === "delta" && event.kind === "text") turn?.onToken(event.text);
          if (event.type === "error") turn?.done.reject(new Error(event.message));
          if (event.type === "done") turn?.done.resolve();
        },
      });
      followers.push(follower);
      await live.promise;
      return {
        stop: () => follower.stop(),
        async takeTurn(onToken) {
          turn = { onToken, done: deferred() };
          await window.call("session.send", { session, id: randomId(), text: "ping" });
          await turn.done.promise;
        },
      };
    },

    /** A machine that has a link and no daemon. Gives its peer. */
    async linkBareMachine(hostname, labels = {}) {
      const bare = { id: crypto.randomUUID(), proof: "p".repeat(32), hostname };
      const { credential } = await api("machines.enrol", bare);
      await api("machines.update", { machine: bare.id, labels });
      const socket = await dialHub(
        new URL(ROUTES.machineLink, url),
        credential,
        new AbortController().signal,
      );
      const peer = new Peer(socket, { role: "dialler", onCall: () => [] });
      await peer.greeted;
      await peer.call("link.open", { os: "Debian GNU/Linux 12", arch: "x64", version: VERSION });
      return peer;
    },
  };
}

function writeHistory(path, session, turns) {
  const store = new SessionStore(path);
  const [{ author }] = store.read(session);
  for (let written = 0; written < turns; written += TURNS_BETWEEN_SUMMARIES) {
    const events = Array.from({ length: Math.min(TURNS_BETWEEN_SUMMARIES, turns - written) }, (_, n) => {
      const id = randomId();
      return [
        { type: "message", id, text: `Why is the disk filling up? (${written + n + 1})`, author },
        { type: "turn", id, mode: "auto" },
        { type: "text", item: randomId(), text: `${REPLY}That was answer ${written + n + 1}.` },
        { type: "step", usage: NO_USAGE },
        { type: "done", turn: id, status: "ok", usage: NO_USAGE },
      ];
    });
    const log = new SessionLog(session, store, new Masker("key"), () => undefined, console.error);
    const summary = { type: "compacted", summary: REPLY, through: store.find(session).head, kept: [] };
    log.append([...(written > 0 ? [summary] : []), ...events.flat()]);
  }
  store.close();
}
