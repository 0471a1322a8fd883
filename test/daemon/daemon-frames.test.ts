import fc from "fast-check";
import { beforeEach, expect, test } from "vitest";
import { mintSessionId } from "../../src/base/ids.ts";
import { dialHub } from "../../src/platform/network/dial.ts";
import { ROUTES } from "../../src/protocol/http.ts";
import { MACHINE_METHODS } from "../../src/protocol/machine-methods.ts";
import { connectLocally, dialLocally, sendBare } from "../support/bare-socket.ts";
import { startHub, startMachine } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { malformedFrames, wildCalls } from "../support/wild-frames.ts";

// It is the daemon's process that must survive.
beforeEach(() => useProcesses("daemon"));

const seed = Number(process.env.FRAME_SEED ?? 1);
const count = Number(process.env.FRAME_COUNT ?? 1_500);
const sample = (arbitrary, numRuns) => fc.sample(fc.noBias(arbitrary), { seed, numRuns });

const WAYS = {
  "its own socket": ({ machine }) => ({
    connect: () => connectLocally(machine),
    dial: (signal) => dialLocally(machine, signal),
  }),
  "the hub": ({ hub, key }) => ({
    connect: () => hub.connect(key),
    dial: (signal) => dialHub(new URL(ROUTES.clientSocket, hub.url), key, signal),
  }),
};

test.for(Object.keys(WAYS))(
  "random frames through %s never bring down a daemon",
  { timeout: 60_000 + count * 50 },
  async (way) => {
    const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
    const key = await hub.addUser("owner", "--allow", "run,terminal");
    const machine = await startMachine(hub, "alpha", { model, key, config: { remote: { terminal: true } } });
    model.always(async (_request, writer) => {
      writer.text("Yes.");
      writer.end();
    });
    const { connect, dial } = WAYS[way]({ hub, machine, key });
    const connection = await connect();
    const [served, faults] = [new Set(), new Set()];

    // A few sessions at a time, so that calls meet one another's, and new ones before all are deleted.
    for (let round = 0; round < count / 100; round++) {
      const sessions = [1, 2, 3].map(() => mintSessionId(machine.id));
      await connection.call("session.create", { session: sessions[0], kind: "agent" });
      const ids = ["a", "b", "c", "d", "e", "f"].map((id) => id + round);
      const known = {
        machine: [machine.id],
        session: sessions,
        id: ids,
        shell: ["a", "b"],
        terminal: ids,
        upload: [0, 3, 2 ** 40].map((bytes) => ({ id: "0".repeat(8), name: "../\0", bytes })),
        data: ["", "AAAA", "A"],
      };
      const calls = fc.sample(fc.noBias(wildCalls(MACHINE_METHODS, known)), {
        seed: seed * 1e6 + round,
        numRuns: 100,
      });
      for (const { method, params } of calls) {
        // Some calls wait for news, so none is waited for. The status call after it paces them.
        connection.peer.forward(method, params).then(
          () => served.add(method),
          ({ kind, message }) => {
            // The system's own refusal of a name, such as ENAMETOOLONG, is passed on as it is.
            if (kind === "internal" && !/^E[A-Z]+:/.test(message)) faults.add(`${method}: ${message}`);
          },
        );
        await connection.call("machine.status", { machine: machine.id });
      }
    }
    for (const frame of sample(malformedFrames, count / 10)) await sendBare(dial, [frame]);

    expect(await machine.succeed("connect", "exec", "alpha", "--", "echo alive")).toBe("alive");
    expect(machine.daemon.seen.stderr.match(/Linked to/g)).toHaveLength(1);
    expect(machine.daemon.seen.stderr).not.toMatch(/^\S+ error/m);
    expect([...faults], "calls that failed inside the daemon, and were not refused").toEqual([]);
    expect(served.size, "methods that some wild call got through").toBeGreaterThan(20);
  },
);
