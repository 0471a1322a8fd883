import type { Command } from "commander";
import { FarhandError } from "../../base/errors.ts";
import type { TurnEvent } from "../../client/turn.ts";
import { findMachine, namesSeveral, offlineError } from "../../fleet/targets.ts";
import { withHub } from "../connections/hub.ts";
import { type FleetOptions, startRun } from "../fleet/run.ts";
import { examples } from "../parsing/lazy-command.ts";
import { attachOption, modeOption, withClientOptions } from "../parsing/options.ts";
import { count, seconds } from "../parsing/values.ts";
import { remark } from "../process/output.ts";
import { fullSessionId, shortSessionId } from "../sessions/ids.ts";
import { CardPrompter } from "../turns/card-prompter.ts";
import { type MessageOptions, noStdinOption, readMessage } from "../turns/message.ts";
import { runTurn } from "../turns/run-turn.ts";

export function askCommand(command: Command): void {
  withClientOptions(command)
    .description("Ask the agent on one machine, or on many")
    .argument(
      "<machines>",
      "a hostname, name or id, or the start of one; or several: a,b or prod-* or env=prod",
    )
    .argument("<prompt...>", 'what to ask; "-" reads it from stdin, and "!command" runs a command')
    .option("--session <id>", "continue an earlier session")
    .addOption(attachOption())
    .addOption(noStdinOption())
    .addOption(modeOption())
    .option("--timeout <seconds>", "stop the turn after this long (default on several: 120)", seconds)
    .option("--max-parallel <n>", "how many machines at once (default: 64)", count)
    .addHelpText(
      "after",
      examples(
        'ask web-1 "Is nginx healthy?"',
        "ask web-1 '!uptime'",
        'ask db "Why did this fail?" < error.log',
      ),
    )
    .action(ask);
}

async function ask(
  name: string,
  words: string[],
  options: FleetOptions & MessageOptions & { session?: string },
): Promise<void> {
  const { prompt, typed, files } = await readMessage(words.join(" "), options);
  if (namesSeveral(name)) {
    if (options.session)
      throw new FarhandError("invalid", "A session is on one machine, so --session takes one name.");
    const task = prompt.startsWith("!") ? { command: prompt.slice(1), typed: true } : { prompt };
    return startRun(name, task, { ...options, files });
  }
  await withHub(options, async (hub) => {
    const machine = await findMachine(hub, name, remark);
    if (!machine.online) throw offlineError(machine);
    const session = options.session && fullSessionId(options.session, machine.id);
    const { mode, timeout, json } = options;
    const onEvent = (event: TurnEvent) => {
      if (event.type === "done" && process.stdout.isTTY && !json && !session)
        remark(`To go on: farhand ask ${machine.hostname} --session ${shortSessionId(event.session)} …`);
    };
    const turn = { prompt, typed, files, session, mode, timeout, json, onEvent };
    await runTurn({ connection: hub, machine }, new CardPrompter({ hub: async () => hub }), turn);
  });
}
