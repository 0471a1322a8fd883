import type { Command } from "commander";
import { MODES } from "../../protocol/modes.ts";
import { count, oneOf, seconds } from "../arguments.ts";
import { examples, keyOption, signedIn } from "./shared.ts";

const MACHINES = "a name, or several: a,b or prod-* or env=prod";

export function addFleet(program: Command): void {
  const connect = program.command("connect").description("Work with the workspace's machines");
  signedIn(connect.command("list"))
    .description("List the workspace's machines")
    .option("--online", "only those that are online")
    .action(async (options) => (await import("../commands/connect.ts")).listMachines(options));
  addShell(connect);
  addExec(connect);
  addNaming(connect);

  const workspace = connect
    .command("workspace")
    .description("Choose the workspace that names are resolved in");
  signedIn(workspace.command("list"))
    .description("List your workspaces")
    .action(async (options) => (await import("../commands/workspace.ts")).list(options));
  signedIn(workspace.command("use <name>"))
    .description("Make one active")
    .action(async (name, options) => (await import("../commands/workspace.ts")).use(name, options));

  const password = connect.command("password").description("Guard this machine with a password");
  password
    .command("set")
    .description("Set or change it")
    .action(async () => (await import("../commands/password.ts")).set());
  password
    .command("clear")
    .description("Remove it")
    .action(async () => (await import("../commands/password.ts")).clear());
}

function addShell(connect: Command): void {
  connect
    .command("shell", { isDefault: true })
    .description('Attach to your shell on a machine; "connect MACHINE" for short')
    .argument("[machine]")
    .option("--name <name>", "a separate shell, which this name finds again")
    .addOption(keyOption())
    .addHelpText("after", "\nCtrl+] and then d detaches, and leaves the shell running.")
    .addHelpText("after", examples("connect web-1", "connect web-1 --name build"))
    .action(async (machine, options) =>
      machine === undefined
        ? connect.help({ error: true })
        : (await import("../commands/shell.ts")).attach(machine, options),
    );
}

function addExec(connect: Command): void {
  const load = () => import("../commands/exec.ts");
  signedIn(connect.command("exec"))
    .description("Run a command on one machine or many")
    .argument("<machines>", MACHINES)
    .argument("<command...>", "after --; the words are joined with spaces and given to the shell")
    .option("--timeout <seconds>", "for each machine (default on several: 120)", seconds)
    .option("--mode <mode>", MODES.join(", "), oneOf(MODES))
    .option("--max-parallel <n>", "how many machines at once (default: 64)", count)
    .option("--canary <n>", "first only this many", count)
    .option("--batch <n>", "then this many at a time, stopping at the first batch that fails", count)
    .option("--check <command>", "run this afterwards on each; the machine fails if it does")
    .addHelpText(
      "after",
      examples(
        "connect exec env=prod -- uptime",
        "connect exec 'web-*' --canary 1 --batch 5 --check 'nginx -t' -- ./deploy",
      ),
    )
    .action(async (list, words, options) => (await load()).exec(list, words, options));
  signedIn(connect.command("retry [run]"))
    .description("Take up the machines that a fan-out left unfinished, and run nothing twice")
    .option("--again", "also run it again where it ran and failed")
    .action(async (run, options) => (await load()).retry(run, options));
}

function addNaming(connect: Command): void {
  const load = () => import("../commands/machines.ts");
  signedIn(connect.command("rename <machine> [name]"))
    .description("Give a machine a friendly name, or with none take it away")
    .action(async (machine, name, options) => (await load()).rename(machine, name, options));
  signedIn(connect.command("label <machines> <labels...>"))
    .description("Set labels as key=value, or remove one as key-")
    .action(async (list, changes, options) => (await load()).label(list, changes, options));
  signedIn(connect.command("remove <machine>"))
    .description("Remove a machine from the hub")
    .action(async (machine, options) => (await load()).remove(machine, options));
}
