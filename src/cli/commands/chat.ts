import { ask } from "../../client/ask.ts";
import type { Connection } from "../../client/connection.ts";
import { deliver } from "../../client/deliver.ts";
import { findMachines } from "../../client/reach.ts";
import { machineIdentity, thisHostname } from "../../platform/credentials.ts";
import { farhandPaths } from "../../platform/paths.ts";
import { mintSessionId, randomId } from "../../protocol/ids.ts";
import type { Mode } from "../../protocol/modes.ts";
import { Desk } from "../desk.ts";
import { hubAccess, openHub, type WindowOptions } from "../hub-access.ts";
import { reachDaemon } from "../on-demand.ts";
import { failingAsJson } from "../output/failure.ts";
import { promptText } from "../prompt-text.ts";
import { fullSessionId } from "../session-ids.ts";
import { interruption, turnWindow } from "../turn-window.ts";

interface ChatOptions extends WindowOptions {
  prompt: string;
  machine?: string;
  mode?: Mode;
  model?: string;
  resume?: string;
}

/** Runs one turn on this machine's own daemon. It needs a hub only to reach other machines. */
export function chat(options: ChatOptions): Promise<void> {
  return failingAsJson(options.json, async () => {
    const prompt = await promptText(options.prompt);
    const paths = farhandPaths();
    const self = { id: machineIdentity(paths).id, hostname: thisHostname(paths) };
    const { mode, model, resume } = options;
    const session = resume ? fullSessionId(resume, self.id) : mintSessionId(self.id);
    let opening: Promise<Connection> | undefined;
    const hub = () => {
      opening ??= openHub(options);
      return opening;
    };
    let daemon: Connection | undefined;
    try {
      const named =
        options.machine === undefined ? undefined : await findMachines(await hub(), options.machine);
      const targets = named?.map(({ id, hostname }) => ({ id, hostname }));
      daemon = await reachDaemon(paths);
      if (!resume)
        await deliver(daemon, "session.create", {
          session,
          kind: "agent",
          directory: process.cwd(),
          mode,
          targets,
        });
      if (model) await deliver(daemon, "session.configure", { session, id: randomId(), model });

      const window = turnWindow(self, new Desk({ hub, local: { session, daemon } }), options.json);
      const question = {
        prompt,
        session,
        mode,
        login: hubAccess(options)?.key,
        signal: interruption(),
        onEvent: window.onEvent,
      };
      await ask(daemon, self, question).finally(window.close);
    } finally {
      daemon?.close();
      // If it failed to open, whoever needed it has been told.
      (await opening?.catch(() => undefined))?.close();
    }
  });
}
