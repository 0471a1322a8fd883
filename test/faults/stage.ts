import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished, vi } from "vitest";
import { randomId } from "../../src/base/ids.ts";
import { Connection } from "../../src/client/connection.ts";
import { dialHub } from "../../src/platform/network/dial.ts";
import { ROUTES } from "../../src/protocol/http.ts";
import { lendModel, startMachine, UNRESTRICTED } from "../support/fleet.ts";
import { startProxy } from "../support/proxy.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

const HEARTBEAT_MS = 500;
export const QUICK_HEARTBEAT = { FARHAND_HEARTBEAT: String(HEARTBEAT_MS / 1000) };

/** Longer than any wait of the product's own, so that running out of it means that something is stuck. */
export function eventually(check) {
  return vi.waitFor(check, { timeout: 90_000, interval: 25 });
}

/** Three machines and two windows around a hub, each behind a proxy of its own. One machine uses the hub's model. */
export async function setStage(hub) {
  const model = await startScriptedModel();
  model.always(obey);
  await lendModel(hub, model);
  const machines = await Promise.all(
    [
      ["alpha", model],
      ["beta", model],
      ["gamma", undefined],
    ].map(async ([hostname, own]) => {
      const proxy = await startProxy(hub);
      // Nobody answers the card of a dispatch whose caller was killed.
      const config = {
        ...UNRESTRICTED,
        remote: { ...UNRESTRICTED.remote, approval_timeout: 5, terminal: true },
      };
      const options = { model: own, config, url: proxy.url, env: QUICK_HEARTBEAT };
      const machine = await startMachine(hub, hostname, options);
      return Object.assign(machine, { proxy });
    }),
  );
  const windows = await Promise.all(
    ["laptop", "phone"].map(async (name) => {
      const proxy = await startProxy(hub);
      const connection = await Connection.open({
        heartbeatMs: HEARTBEAT_MS,
        dial: (signal) => dialHub(new URL(ROUTES.clientSocket, proxy.url), hub.key, signal),
      });
      onTestFinished(() => connection.close());
      return { name, proxy, connection };
    }),
  );
  return { hub, machines, windows };
}

/** A prompt that is JSON names a tool call for the model to make. Anything else gets a slow reply. */
async function obey({ messages }, writer) {
  const { role, content } = messages.at(-1);
  for (let word = 0; word < 12; word++) {
    writer.text(`${randomId()} `);
    await sleep(15);
  }
  // Messages with no reply between them arrive as one.
  const latest = content.split("\n\n").at(-1);
  if (role === "user" && latest.startsWith("{")) writer.call({ id: randomId(), ...JSON.parse(latest) });
  writer.end();
}
