import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { clientOf } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { hubStore } from "../support/hub-store.ts";
import { startOneHub } from "../support/hubs.ts";

function hostWith(state) {
  const host = newHost();
  cpSync(state, host.farhandHome, { recursive: true });
  return host;
}

/** Today's hub, on a copy of what a release stored. */
export async function restoreHub(folder, key) {
  const host = hostWith(join(folder, "hub"));
  const { url } = await startOneHub((port) => host.start(["hub", "--port", port]));
  return { ...host, ...hubStore(host), ...clientOf(url, key), url };
}

/** Today's daemon, on a copy of what a release stored. */
export async function restoreMachine(folder, hub, says = "Linked to") {
  const machine = hostWith(join(folder, "machine"));
  pointAt(machine, hub);
  await machine.start(["daemon"]).prints(says);
  return machine;
}

export function pointAt({ farhandHome }, { url }) {
  const path = join(farhandHome, "credentials.json");
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), hub: url }));
}
