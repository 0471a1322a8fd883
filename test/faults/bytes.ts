import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { ByteLog } from "../../src/base/byte-log.ts";
import { isKind } from "../../src/base/errors.ts";
import { mintSessionId, randomId } from "../../src/base/ids.ts";
import { HERE } from "../../src/cli/copy/run.ts";
import { forwardConnection } from "../../src/client/forward.ts";
import { Partials } from "../../src/client/node/copy/partials.ts";
import { Target } from "../../src/client/node/copy/target.ts";
import { pull, push } from "../../src/client/node/copy/transfer.ts";
import { scratch } from "../support/scratch.ts";
import { execIn } from "../support/streams.ts";
import { eventually } from "./stage.ts";

/** So small that a copy spends most of its time half-way across. */
const COPY_WINDOW = 2_000;

/**
 * Keeps a command and a forwarded connection on each machine for the whole test, both echoing a trickle of bytes, and
 * copies files there and back meanwhile. `finish` checks that every byte came once, and that each exit code is true.
 */
export async function startMovingBytes({ machines, windows }) {
  const work = { stopping: false, copies: 0, resumedCopies: 0 };
  const echo = createServer({ allowHalfOpen: true }, (socket) =>
    socket.on("error", () => undefined).pipe(socket),
  );
  await once(echo.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void echo.close());

  const echoes = machines.flatMap((machine, index) => {
    const [one, other] = [windows[index % 2].connection, windows[(index + 1) % 2].connection];
    const code = 10 + index;
    return [
      trickle(work, `a command on ${machine.hostname}`, async (input, write) => {
        const command = `echo >> echoing; cat; exit ${code}`;
        const result = await execIn(one, mintSessionId(machine.id), command, {
          input,
          onOutput: (_, bytes) => write(bytes),
        });
        expect(result).toMatchObject({ exit_code: code, truncated: undefined });
        expect(readFileSync(join(machine.work, "echoing"), "utf8")).toBe("\n");
      }),
      trickle(work, `a forward to ${machine.hostname}`, (source, write) =>
        forwardConnection(
          other,
          { machine: machine.id, host: "127.0.0.1", port: echo.address().port },
          { source, sink: { write } },
        ),
      ),
    ];
  });
  await Promise.all(echoes.map(({ started }) => started));
  const copying = machines.map((machine, index) =>
    copyBackAndForth(work, windows[index % 2].connection, machine),
  );
  const all = Promise.all([...echoes.map(({ ended }) => ended), ...copying]);
  return {
    /** Settles early only if the work has failed. */
    all,
    async finish() {
      work.stopping = true;
      await all;
      expect(work.copies).toBeGreaterThan(0);
      return { copies: work.copies, resumedCopies: work.resumedCopies };
    },
  };
}

/** Feeds random bytes to `carry` until the work stops, and expects the same back. */
function trickle(work, what, carry) {
  const input = new ByteLog();
  const [sent, got] = [createHash("sha256"), createHash("sha256")];
  let length = 0;
  async function feed() {
    for (; !work.stopping; await sleep(100)) {
      const bytes = randomBytes(8_000);
      sent.update(bytes);
      input.append(bytes);
    }
    input.finish();
  }
  const carrying = carry(input, (bytes) => {
    got.update(bytes);
    length += bytes.length;
  });
  return {
    started: Promise.race([carrying, eventually(() => expect(length, what).toBeGreaterThan(0))]),
    ended: Promise.all([feed(), carrying]).then(() =>
      expect([length, got.digest("hex")], what).toEqual([input.end, sent.digest("hex")]),
    ),
  };
}

async function copyBackAndForth(work, connection, machine) {
  const folder = scratch();
  const [sent, back] = [join(folder, "sent"), join(folder, "back")];
  /** A copy that finds the machine offline fails at once, having done nothing, and a person would try again. */
  async function copy(source, how) {
    const outcomes = [];
    const onOutcome = (_entry, outcome) => outcomes.push(outcome.error);
    const onLoss = () => work.resumedCopies++;
    await how({ machine: machine.id, sources: [source], window: COPY_WINDOW, onOutcome, onLoss }).catch(
      async (error) => {
        if (!isKind(error, "offline")) throw error;
        await sleep(100);
        outcomes.push(await copy(source, how));
      },
    );
    expect(outcomes, `a copy on ${machine.hostname}`).toEqual([undefined]);
  }
  for (; !work.stopping; await sleep(300)) {
    const content = randomBytes(100_000);
    writeFileSync(sent, content);
    await copy(sent, (transfer) => push(connection, transfer, HERE, "copied"));
    const target = () =>
      new Target(
        HERE,
        { target: back, names: ["copied"] },
        new Partials(join(folder, "partials"), randomId()),
      );
    await copy("copied", (transfer) => pull(connection, transfer, target()));
    for (const path of [join(machine.work, "copied"), back])
      expect(readFileSync(path).equals(content), path).toBe(true);
    work.copies++;
  }
}
