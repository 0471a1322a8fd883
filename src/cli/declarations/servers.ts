import { type Command, InvalidArgumentError, Option } from "commander";
import { addHubAdmin } from "./hub-admin.ts";
import { listening } from "./hub-options.ts";
import { examples } from "./shared.ts";

export function addServers(program: Command): void {
  listening(program.command("up"))
    .description("Start a hub and this machine's daemon, and print a sign-in link")
    .addHelpText("after", examples("up", "up --host 0.0.0.0 --public-url https://ops.example.com"))
    .action(async (options) => (await import("../commands/up.ts")).up(options));

  addHubAdmin(
    listening(program.command("hub"))
      .description("Serve a hub, or manage its users, keys and models")
      .addHelpText("after", examples("hub", "hub user add ops --admin --allow run", "hub set agents on"))
      .action(async (options) => (await import("../commands/hub.ts")).hub(options)),
  );

  program
    .command("daemon")
    .description("Run this machine's daemon in the foreground")
    .addOption(new Option("--on-demand").hideHelp())
    .action(async (options) => (await import("../commands/daemon.ts")).daemon(options));

  addService(
    program.command("service").description("Keep this machine's daemon running, with systemd or launchd"),
  );

  program
    .command("reap <leaders...>", { hidden: true })
    .action(async (leaders) => (await import("../commands/reap.ts")).reap(leaders));
}

function addService(service: Command): void {
  const load = () => import("../commands/service.ts");
  const command = (name: string, description: string) =>
    service
      .command(name)
      .description(description)
      .option("--system", "the system's unit, not this account's");

  command("install", "Install the service and start it, or update and restart it")
    .addOption(
      new Option("--account <name>", "the account that a system unit runs as").implies({ system: true }),
    )
    .option("--print", "show the file, and install nothing")
    .addHelpText("after", examples("service install", "service install --system --account farhand"))
    .action(async (options) => (await load()).install(options));
  command("uninstall", "Stop the service and remove it; sessions and settings stay").action(async (options) =>
    (await load()).uninstall(options),
  );
  command("status", "Show whether the service runs, and how its link to the hub stands")
    .option("--json", "print JSON")
    .action(async (options) => (await load()).status(options));
  command("logs", "Show the service's log")
    .option("-n, --lines <count>", "how many of the latest lines", lineCount, 100)
    .option("-f, --follow", "go on showing new lines")
    .action(async (options) => (await load()).logs(options));
}

function lineCount(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number.");
}
