import type { Command } from "commander";
import { FarhandError } from "../../base/errors.ts";
import type { TurnEvent } from "../../client/turn.ts";
import { findMachine, namesSeveral, offlineError } from "../../fleet/targets.ts";
import { withHub } from "../connections/hub.ts";
import { type FleetOptions, runOnMany } from "../fleet/run.ts";
import { examples } from "../parsing/lazy-command.ts";
import { machineList } from "../parsing/machine-list.ts";
import { attachOption, modeOption, withClientOptions } from "../parsing/options.ts";
import { choices, count, seconds } from "../parsing/values.ts";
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
      "a hostname, name or id, or the start of one; or several: a,b or prod-* or env=prod,!web-3 or @FILE",
      machineList,
    )
    .argument("<prompt...>", 'what to ask; "-" reads it from stdin, and "!command" runs a command')
    .option("--session <id>", "continue an earlier session")
    .addOption(attachOption())
    .addOption(noStdinOption())
    .addOption(modeOption())
    .option("--timeout <seconds>", "stop the turn after this long (default on several: 120)", seconds)
    .option("--max-parallel <n>", "how many machines at once (default: 64)", count)
    .option("--choices <a,b,c>", "have each agent answer with one of these", choices)
    .option("--detach", "print the run's id, and leave it to the hub")
    .addHelpText(
      "after",
      examples(
        'ask web-1 "Is nginx healthy?"',
        "ask web-1 '!uptime'",
        "ask 'web-*' --choices yes,no \"Is a reboot pending?\"",
        'ask db "Why did this fail?" < error.log',
      ),
    )
    .action(ask);
}

async function ask(
  name: string,
  words: string[],
  options: FleetOptions & MessageOptions & { session?: string; choices?: string[] },
): Promise<void> {
  const { prompt, typed, files } = await readMessage(words.join(" "), options);
  if (namesSeveral(name) || options.choices || options.detach) {
    if (options.session)
      throw new FarhandError("invalid", "--session takes one machine, and neither --choices nor --detach.");
    const isCommand = prompt.startsWith("!");
    if (isCommand && options.choices)
      throw new FarhandError("invalid", "--choices is for a question, and this is a command.");
    const task = isCommand ? { command: prompt.slice(1) } : { prompt, choices: options.choices };
    return runOnMany(name, task, { ...options, input: false, files });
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
