import { deferred } from "../../src/base/async.ts";
import { Connection } from "../../src/client/connection.ts";
import { dialHub } from "../../src/platform/network/dial.ts";
import { ROUTES } from "../../src/protocol/http.ts";

const FACTS = { os: "Debian GNU/Linux 12", arch: "x64", version: "0.1.0" };

/** Dials, backs off and greets as a daemon does, with the daemon's own code. `answers` is by method. */
export function simulateMachine(url, credential, answers = {}) {
  const linked = deferred();
  const connection = new Connection({
    dial: (signal) => dialHub(new URL(ROUTES.machineLink, url), credential, signal),
    onCall: ({ method, params }) => answers[method]?.(params) ?? [],
    async introduce(peer) {
      await peer.call("link.open", FACTS);
      await peer.call("audit.extend", { after: { entries: 0, hash: "" }, digests: [] });
    },
  });
  connection.onStatus(({ state }) => state === "open" && linked.resolve());
  return { connection, linked: linked.promise };
}
