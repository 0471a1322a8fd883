import { FarhandError } from "../../base/errors.ts";
import { ask as askMachine } from "../../client/ask.ts";
import { readLocalAttachments } from "../../client/node/attachments.ts";
import type { TurnEvent } from "../../client/turn-report.ts";
import { unlocking } from "../../fleet/run-on-machine.ts";
import { findMachine, namesSeveral, offlineError } from "../../fleet/targets.ts";
import { Desk } from "../desk.ts";
import { type FleetOptions, startRun } from "../fleet/run.ts";
import { withHub } from "../hub-access.ts";
import { failingAsJson } from "../output/failure.ts";
import { remark } from "../output/terminal.ts";
import { promptText } from "../prompt-text.ts";
import { fullSessionId, shortSessionId } from "../session-ids.ts";
import { interruption, turnWindow } from "../turn-window.ts";

export function ask(
  name: string,
  words: string[],
  options: FleetOptions & { session?: string; attach?: string[] },
): Promise<void> {
  return failingAsJson(options.json, async () => {
    const prompt = await promptText(words.join(" "));
    const files = readLocalAttachments(options.attach ?? []);
    if (namesSeveral(name)) {
      if (files.length > 0) throw new FarhandError("invalid", "--attach takes one machine.");
      if (options.session)
        throw new FarhandError("invalid", "A session is on one machine, so --session takes one name.");
      return startRun(
        name,
        prompt.startsWith("!") ? { command: prompt.slice(1), typed: true } : { prompt },
        options,
      );
    }
    await withHub(options, async (hub) => {
      const machine = await findMachine(hub, name, remark);
      if (!machine.online) throw offlineError(machine);
      const session = options.session && fullSessionId(options.session, machine.id);
      const desk = new Desk({ hub: async () => hub });
      const window = turnWindow(machine, desk, options.json);
      const onEvent = (event: TurnEvent) => {
        window.onEvent(event);
        if (event.type === "done" && process.stdout.isTTY && !options.json && !session) {
          remark(`To go on: farhand ask ${machine.hostname} --session ${shortSessionId(event.session)} …`);
        }
      };
      const { mode, timeout } = options;
      const question = {
        prompt,
        typed: words.join() !== "-",
        files,
        session,
        mode,
        timeout,
        signal: interruption(),
        onEvent,
      };
      const { status } = await unlocking(machine, desk, () => askMachine(hub, machine, question)).finally(
        window.close,
      );
      if (status !== "ok") process.exitCode = 1;
    });
  });
}
