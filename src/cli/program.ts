import { Command, Option } from "commander";
import { VERSION } from "../platform/version.ts";
import { PROVIDER_TYPES } from "../protocol/model.ts";
import { MODES } from "../protocol/modes.ts";
import { httpUrl, hubUrl, oneOf, portNumber, seconds, someOf } from "./arguments.ts";

const DEFAULT_PORT = 7433;

/** Declares every command. Each one's code is loaded only when it runs. */
export function buildProgram(): Command {
  const program = new Command("farhand")
    .description("Talk to an AI agent on any of your machines.")
    .version(VERSION)
    .enablePositionalOptions()
    .exitOverride()
    .showHelpAfterError("Add --help to see how it is used.")
    .addHelpText("after", examples("up", 'ask web-1 "Why is the disk filling up?"', "connect list"));
  addServers(program.commandsGroup("Run Farhand:"));
  addWindows(program.commandsGroup("Talk to machines:"));
  addMachineSetup(program.commandsGroup("Set up this machine:"));
  return program.helpCommand(false);
}

function addServers(program: Command): void {
  listening(program.command("up"))
    .description("Start a hub and this machine's daemon, and print a sign-in link")
    .addHelpText("after", examples("up", "up --host 0.0.0.0 --public-url https://ops.example.com"))
    .action(async (options) => (await import("./commands/up.ts")).up(options));

  addHubAdmin(
    listening(program.command("hub"))
      .description("Serve a hub, or manage its users, keys and models")
      .addHelpText("after", examples("hub", "hub user add ops --admin --allow run", "hub set agents on"))
      .action(async (options) => (await import("./commands/hub.ts")).hub(options)),
  );

  program
    .command("daemon")
    .description("Run this machine's daemon in the foreground")
    .action(async () => (await import("./commands/daemon.ts")).daemon());

  program
    .command("reap <leaders...>", { hidden: true })
    .action(async (leaders) => (await import("./commands/reap.ts")).reap(leaders));
}

function addHubAdmin(hub: Command): void {
  const admin = () => import("./commands/hub-admin.ts");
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

function addWindows(program: Command): void {
  signedIn(program.command("ask"))
    .description("Ask the agent on a machine")
    .argument("<machine>", "its hostname, name or id, or the start of one")
    .argument("<prompt...>", 'what to ask; "-" reads it from stdin, and "!command" runs a command')
    .option("--session <id>", "continue an earlier session")
    .option("--mode <mode>", MODES.join(", "), oneOf(MODES))
    .option("--timeout <seconds>", "stop the turn after this long", seconds)
    .addHelpText(
      "after",
      examples('ask web-1 "Is nginx healthy?"', "ask web-1 '!uptime'", "ask db - < notes.txt"),
    )
    .action(async (machine, words, options) =>
      (await import("./commands/ask.ts")).ask(machine, words, options),
    );

  signedIn(program.command("connect").description("Work with the workspace's machines").command("list"))
    .description("List the workspace's machines")
    .option("--online", "only those that are online")
    .action(async (options) => (await import("./commands/connect.ts")).listMachines(options));

  const load = () => import("./commands/sessions.ts");
  const sessions = program.command("sessions").description("List, show and delete sessions");
  signedIn(sessions.command("list"))
    .description("List this machine's sessions, and yours on the hub")
    .action(async (options) => (await load()).list(options));
  signedIn(sessions.command("show <id>"))
    .description("Print a session's transcript")
    .action(async (id, options) => (await load()).show(id, options));
  signedIn(sessions.command("delete <id>"))
    .description("Delete a session from its machine and from the hub")
    .action(async (id, options) => (await load()).remove(id, options));
}

function addMachineSetup(program: Command): void {
  program
    .command("login")
    .description("Sign in to a hub and enrol this machine")
    .argument("<url>", "the hub's URL", hubUrl)
    .addOption(
      new Option("--key <key>", "an API key or an enrolment key")
        .env("FARHAND_API_KEY")
        .makeOptionMandatory(),
    )
    .option("--name <hostname>", "the hostname to enrol under")
    .addOption(new Option("--machine-only", "enrol, and keep no login here").conflicts("enrol"))
    .option("--no-enrol", "sign in, and leave this machine out")
    .addHelpText("after", examples("login https://ops.example.com --key fh_api_…"))
    .action(async (url, options) => (await import("./commands/login.ts")).login(url, options));

  program
    .command("logout")
    .description("Forget the hub, and end this machine's credential")
    .action(async () => (await import("./commands/login.ts")).logout());

  program
    .command("trust [dir]")
    .description("Let remote callers work in a directory and its subfolders")
    .option("--remove", "withdraw the trust")
    .action(async (dir, options) => (await import("./commands/trust.ts")).trust(dir ?? ".", options));

  const load = () => import("./commands/remote.ts");
  const remote = program.command("remote").description("Say what remote callers may do here");
  remote
    .command("enable")
    .description("Take remote work, and trust the roots")
    .option("--root <dir...>", "where they may work and write; a direct chat starts in the first")
    .option("--read <dir...>", "where else they may read")
    .option("--max-mode <mode>", `the highest mode: ${MODES.join(", ")}`, oneOf(MODES))
    .addHelpText("after", examples("remote enable --root /srv/app --read /var/log"))
    .action(async (options) => (await load()).enable(options));
  remote
    .command("disable")
    .description("Take no remote work")
    .action(async () => (await load()).disable());
  remote
    .command("status")
    .description("Show the limits on remote callers")
    .option("--json", "print JSON")
    .action(async (options) => (await load()).status(options));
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

function signedIn(command: Command): Command {
  return command
    .addOption(new Option("--key <key>", "an API key, in place of the saved login").env("FARHAND_API_KEY"))
    .option("--json", "print JSON");
}

function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  farhand ${line}`).join("\n")}`;
}
