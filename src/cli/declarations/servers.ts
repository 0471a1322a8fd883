import { type Command, InvalidArgumentError, Option } from "commander";
import { PROVIDER_TYPES } from "../../protocol/model.ts";
import { httpUrl, hubUrl, oneOf, portNumber, someOf } from "../arguments.ts";
import { examples } from "./shared.ts";

const DEFAULT_PORT = 7433;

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

function addHubAdmin(hub: Command): void {
  const admin = () => import("../commands/hub-admin.ts");
  const workspace = () => new Option("--workspace <name>", "the workspace").default("default");

  const user = hub.command("user").description("Manage users");
  user
    .command("add <name>")
    .description("Add a user, or give one more rights")
    .option("--admin", "make them an admin of the hub")
    .option("--allow <permissions>", "run, terminal, or both with a comma", someOf(["run", "terminal"]))
    .addOption(workspace())
    .action(async (name, options) => (await admin()).addUser(name, options));
  user
    .command("link <name>")
    .description("Print a link that signs a browser in, once")
    .addOption(
      new Option("--public-url <url>", "where the browser reaches the hub")
        .env("FARHAND_PUBLIC_URL")
        .argParser(hubUrl)
        .default(new URL(`http://127.0.0.1:${DEFAULT_PORT}/`), `http://127.0.0.1:${DEFAULT_PORT}`),
    )
    .addOption(workspace())
    .action(async (name, options) => (await admin()).printLink(name, options));

  hub
    .command("key")
    .description("Manage keys")
    .command("create <user>")
    .description("Print a new API key, which acts as its user")
    .option("--enrol", "a key that can only enrol machines")
    .addOption(new Option("--shared", "the machines that it enrols have no owner").implies({ enrol: true }))
    .addOption(workspace())
    .action(async (name, options) => (await admin()).createKey(name, options));

  hub
    .command("model")
    .description("Manage the models that the hub lends to machines")
    .command("add <name>")
    .description("Add a model, or replace the one of that name")
    .requiredOption("--type <type>", PROVIDER_TYPES.join(", "), oneOf(PROVIDER_TYPES))
    .option("--base-url <url>", "the provider's API (default: its usual one, or a local Ollama)", httpUrl)
    .requiredOption("--model <id>", "the provider's id for the model")
    .option("--api-key-env <variable>", "the environment variable that holds the provider's key")
    .option("--agent", "mark it for agent execution")
    .addHelpText("after", examples("hub model add qwen --type openai-compatible --model qwen3 --agent"))
    .action(async (name, options) => (await admin()).addModel(name, options));

  hub
    .command("set")
    .description("Change a switch: agents on|off")
    .argument("<switch>", "agents", oneOf(["agents"]))
    .argument("<value>", "on or off", oneOf(["on", "off"]))
    .action(async (_name, value) => (await admin()).setAgents(value));
}

function listening(command: Command): Command {
  const port = new Option("--port <number>", "the port; 0 takes any")
    .argParser(portNumber)
    .default(DEFAULT_PORT);
  const host = new Option("--host <address>", "the address to listen on").default("127.0.0.1");
  const publicUrl = new Option("--public-url <url>", "where others reach the hub").argParser(hubUrl);
  return command
    .addOption(port.env("FARHAND_PORT"))
    .addOption(host.env("FARHAND_HOST"))
    .addOption(publicUrl.env("FARHAND_PUBLIC_URL"));
}
