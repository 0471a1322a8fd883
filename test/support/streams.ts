import { onTestFinished } from "vitest";
import { randomId } from "../../src/base/ids.ts";
import { Trail } from "../../src/client/connection.ts";
import { TerminalClient } from "../../src/client/terminal.ts";
import { exec } from "../../src/fleet/exec.ts";

/** A call's `stream`, for a test that doesn't read it. */
export const anOffer = () => ({ id: randomId(), window: 1_000 });

/** Runs a typed command under this session's id, as `connect exec` would, and gives its result. */
export function execIn(connection, session, command, { typed = true, shell = undefined, ...options } = {}) {
  const over = new AbortController();
  onTestFinished(() => over.abort());
  const quiet = { onCard: () => undefined, onCardEnd: () => undefined };
  const signals = { signal: new AbortController().signal, abandon: over.signal };
  return exec(
    connection,
    { command, typed, shell },
    { session, trail: new Trail(), ...quiet, ...signals, ...options },
  );
}

/** A client of a terminal, which draws nothing. `seen` has the latest record. */
export function attachTerminal(connection, place) {
  const seen = {};
  const client = new TerminalClient(connection, place, {
    room: () => ({ cols: 80, rows: 24 }),
    onReach: () => undefined,
    show: async (output) => void Object.assign(seen, output),
  });
  onTestFinished(() => client.detach());
  return { client, seen, ended: client.attach().catch((error) => error) };
}
