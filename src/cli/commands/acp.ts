import { serveAcp } from "../../bridges/acp/agent.ts";
import { farhandPaths } from "../../config/paths.ts";
import { findMachine, offlineError } from "../../fleet/targets.ts";
import type { Mode } from "../../protocol/modes.ts";
import { ChatReach } from "../chat-reach.ts";
import type { WindowOptions } from "../hub-access.ts";
import { remark } from "../output/terminal.ts";
import { stopSignal } from "../serving.ts";

interface AcpOptions extends WindowOptions {
  machine?: string;
  dir?: string;
  mode?: Mode;
}

export async function acp(options: AcpOptions): Promise<void> {
  const stopped = stopSignal();
  if (process.stdin.isTTY) remark("This is for an editor to start. It speaks JSON-RPC on stdin and stdout.");
  const reach = new ChatReach(farhandPaths(), options);

  // The name is resolved for each session, so that a mistake in it is shown in the editor and not only in its log.
  async function target() {
    if (options.machine === undefined) return { ...reach.self, local: true };
    const machine = await findMachine(await reach.hub(), options.machine, remark);
    const local = machine.id === reach.self.id;
    if (machine.online || local) return { ...machine, local };
    throw offlineError(machine);
  }

  const connection = serveAcp({ reach, target, directory: options.dir, mode: options.mode, log: remark });
  await Promise.race([stopped, connection.closed]);
  connection.close();
  reach.close();
  process.stdin.destroy();
}
