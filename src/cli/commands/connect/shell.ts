import type { Command } from "commander";
import { FarhandError } from "../../../base/errors.ts";
import type { Connection } from "../../../client/connection.ts";
import { withUnlock } from "../../../client/passwords.ts";
import { TerminalClient } from "../../../client/terminal.ts";
import { findMachine, offlineError } from "../../../fleet/targets.ts";
import type { Machine } from "../../../protocol/records.ts";
import { type ClientOptions, withHub } from "../../connections/hub.ts";
import { examples } from "../../parsing/lazy-command.ts";
import { keyOption } from "../../parsing/options.ts";
import { remark, reportOwnFailure } from "../../process/output.ts";
import { CardPrompter } from "../../turns/card-prompter.ts";

/** Ctrl+] */
const PREFIX = "\x1d";
const DETACH_HINT = "Ctrl+] then d detaches.";
const CLEAR = "\x1b[H\x1b[2J";
/** Undoes what a program may have left on. Resetting the margins moves the cursor, so that is saved around it. */
const PLAIN_MODES =
  "\x1b7\x1b[r\x1b[?6l\x1b8\x1b[?1;5;9;45;66;1000;1002;1003;1006;2004;2026l\x1b[?7;25h\x1b[4l\x1b>\x1b(B\x1b[0 q\x1b[m";

export function shellCommand(command: Command): void {
  command
    .description('Attach to your shell on a machine; "connect MACHINE" for short')
    .argument("[machine]")
    .option("--name <name>", "a separate shell, which this name finds again")
    .addOption(keyOption())
    .addHelpText("after", "\nCtrl+] and then d detaches, and leaves the shell running.")
    .addHelpText("after", examples("connect web-1", "connect web-1 --name build"))
    .action((machine, options) =>
      machine === undefined
        ? command.parent?.help({ error: true })
        : attach(machine, options).catch(reportOwnFailure),
    );
}

async function attach(name: string, options: ClientOptions & { name?: string }): Promise<void> {
  process.exitCode = await withHub(options, async (hub) => {
    const machine = await findMachine(hub, name, remark);
    if (!machine.online) throw offlineError(machine);
    if (!process.stdin.isTTY || !process.stdout.isTTY) {
      const instead = `farhand connect exec ${name} -- COMMAND`;
      throw new FarhandError("invalid", `A shell needs a terminal. In a script, use "${instead}".`);
    }
    const prompter = new CardPrompter({ hub: async () => hub });
    const exitCode = await withUnlock(machine, prompter, () => relay(hub, machine, options.name));
    if (exitCode !== undefined) return exitCode;
    remark(`\nDetached. The shell on ${machine.hostname} keeps running; the same command returns to it.`);
    return 0;
  });
}

/** Gives this terminal over to the shell until that exits, or until the person detaches. */
async function relay(hub: Connection, { id, hostname }: Machine, name?: string): Promise<number | undefined> {
  const { stdin, stdout } = process;
  const drawn = { anything: false, alternate: false };
  // Leaving the alternate screen when it isn't showing would move the cursor.
  const plain = () => (drawn.alternate ? "\x1b[?1049l" : "") + PLAIN_MODES;
  const terminal: TerminalClient = new TerminalClient(
    hub,
    { machine: id, name },
    {
      room: () => ({ cols: stdout.columns || 80, rows: stdout.rows || 24 }),
      onOpen(started) {
        remark(`${started ? "A new shell" : "Back in your shell"} on ${hostname}. ${DETACH_HINT}`);
        stdin.setRawMode(true).on("data", onKeys).resume();
      },
      onReach(reachable) {
        if (reachable) return;
        remark(`\n${hostname} is out of reach. Waiting for it. ${DETACH_HINT}`, "yellow");
        terminal.redraw();
      },
      show({ text, snapshot }) {
        const whole = snapshot && drawn.anything ? plain() + CLEAR + text : text;
        const screen = [...whole.matchAll(/\[\?(?:\d+;)*(?:47|104[79])(?:;\d+)*([hl])/g)].at(-1)?.[1];
        Object.assign(drawn, { anything: true, alternate: screen ? screen === "h" : drawn.alternate });
        return new Promise((resolve) => stdout.write(whole, () => resolve()));
      },
    },
  );
  const onKeys = keyReader(terminal);
  const [resize, detach] = [() => terminal.resize(), () => terminal.detach()];
  stdout.on("resize", resize);
  process.on("SIGTERM", detach);
  try {
    return await terminal.attach();
  } finally {
    stdout.off("resize", resize);
    process.off("SIGTERM", detach);
    stdin.off("data", onKeys).pause().setRawMode(false);
    if (drawn.anything) stdout.write(plain());
  }
}

/** Passes keys on. The prefix and then `d` detaches, the prefix twice sends it once, and with another key both are sent. */
function keyReader(terminal: TerminalClient): (bytes: Buffer) => void {
  const decoder = new TextDecoder();
  let prefixed = false;
  return (bytes) => {
    let keys = "";
    for (const key of decoder.decode(bytes, { stream: true })) {
      if (prefixed && key === "d") {
        terminal.type(keys);
        return terminal.detach();
      }
      if (prefixed) keys += PREFIX;
      if (key !== PREFIX) keys += key;
      prefixed = !prefixed && key === PREFIX;
    }
    terminal.type(keys);
  };
}
