import { deferred } from "../../src/base/async.ts";
import { VERSION } from "../../src/base/version.ts";
import { Connection } from "../../src/client/connection.ts";
import { callHub } from "../../src/client/hub-api.ts";
import { sha256 } from "../../src/platform/hashes.ts";
import { dialHub } from "../../src/platform/network/dial.ts";
import { ROUTES } from "../../src/protocol/http.ts";
import { EXEC_LANES } from "../../src/protocol/processes.ts";
import { recordSource } from "../../src/protocol/stream-records.ts";

const AT_ONCE = 50;
const FACTS = { os: "Debian GNU/Linux 12", arch: "x64", version: VERSION };

/** Dials, backs off and greets as a daemon does, with the daemon's own code. `answers` is by method. */
export function simulateMachine(url, credential, answers = {}) {
  const linked = deferred();
  const connection = new Connection({
    dial: (signal) => dialHub(new URL(ROUTES.machineLink, url), credential, signal),
    onCall: ({ method, params }, peer) => answers[method]?.(params, peer) ?? [],
    async introduce(peer) {
      await peer.call("link.open", FACTS);
      await peer.call("audit.extend", { after: { entries: 0, hash: "" }, digests: [] });
    },
  });
  connection.onStatus(({ state }) => state === "open" && linked.resolve());
  return { connection, linked: linked.promise };
}

/** Answers a run's command as a daemon does, as if it had printed this at once. */
export function printing(stdout) {
  const digest = sha256(stdout).slice(0, 32);
  const end = { effect: "done", exit_code: 0, stdout, stderr: "", printed: [stdout.length, 0], digest };
  return {
    "exec.run"({ stream: offer }, peer) {
      const stream = peer.openStream(offer, "machine");
      const records = [{ cards: [], ended: [], end }];
      stream.serve(
        stream.send(
          EXEC_LANES.progress,
          recordSource(async () => records.shift()),
        ),
      );
      return {};
    },
  };
}

export async function inBatches(items, work) {
  const results = [];
  for (let from = 0; from < items.length; from += AT_ONCE)
    results.push(...(await Promise.all(items.slice(from, from + AT_ONCE).map(work))));
  return results;
}

/** Enrols machines under this key, and gives the id and credential of each. */
export function enrolMachines(url, key, count) {
  const headers = { authorization: `Bearer ${key}` };
  return inBatches([...Array(count).keys()], async (number) => {
    const machine = { id: crypto.randomUUID(), proof: "p".repeat(32), hostname: `m-${number}` };
    return { id: machine.id, ...(await callHub(url, "machines.enrol", machine, { headers })) };
  });
}
