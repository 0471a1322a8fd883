import { type Command, Option } from "commander";
import { PROVIDER_TYPES } from "../../protocol/model.ts";
import { duration, httpUrl, hubUrl, oneOf, someOf, tokens } from "../arguments.ts";
import { backed, variableFor } from "./hub-options.ts";
import { DEFAULT_PORT, examples } from "./shared.ts";

const workspace = () => new Option("--workspace <name>", "the workspace").default("default");

export function addHubAdmin(hub: Command): void {
  addUsers(hub.command("user").description("Manage users"));
  addKeys(hub.command("key").description("Manage keys"));
  addModels(hub.command("model").description("Manage the models that the hub lends to machines"));
  hub
    .command("set")
    .description("Change a switch: agents on|off")
    .argument("<switch>", "agents", oneOf(["agents"]))
    .argument("<value>", "on or off", oneOf(["on", "off"]))
    .action(async (_name, value) => (await import("../commands/hub-admin/switches.ts")).agents(value));
  addTransfers(hub);
  for (const command of hub.commands) takeBacking(command, hub);
}

/** Every command under `hub` takes the two options, before its name or after it. */
function takeBacking(command: Command, hub: Command): void {
  for (const child of command.commands) takeBacking(child, hub);
  if (command.commands.length > 0) return;
  backed(command).hook("preAction", () => {
    for (const name of ["database", "nats"]) {
      const given = [command, hub].find((level) => level.getOptionValueSource(name) === "cli");
      if (given) process.env[variableFor(name)] = given.getOptionValue(name);
    }
  });
}

function addTransfers(hub: Command): void {
  const load = () => import("../commands/hub-admin/transfer.ts");
  hub
    .command("backup <folder>")
    .description("Copy a SQLite hub, running or not, into a new folder")
    .addHelpText("after", examples("hub backup /var/backups/farhand/monday"))
    .action(async (folder) => (await load()).backup(folder));
  hub
    .command("restore [folder]")
    .description("Put a backup in place of a stopped hub, and keep closed what was closed since")
    .option("--replaces <url>", "on PostgreSQL, after pg_restore: the database that was in use")
    .addHelpText(
      "after",
      examples(
        "hub restore /var/backups/farhand/monday",
        'hub restore --database "$RESTORED" --replaces "$FARHAND_DATABASE"',
      ),
    )
    .action(async (folder, options) => (await load()).restore(folder, options));
  hub
    .command("migrate")
    .description("Copy a stopped SQLite hub to an empty PostgreSQL database")
    .addHelpText("after", examples("hub migrate --database postgres://farhand@db.internal/farhand"))
    .action(async () => (await load()).migrate());
}

function addUsers(user: Command): void {
  const load = () => import("../commands/hub-admin/users.ts");
  const usual = `http://127.0.0.1:${DEFAULT_PORT}`;
  const publicUrl = () =>
    new Option("--public-url <url>", "where the browser reaches the hub")
      .env("FARHAND_PUBLIC_URL")
      .argParser(hubUrl)
      .default(new URL(usual), usual);
  user
    .command("add <name>")
    .description("Add a user, or give one more rights")
    .option("--admin", "make them an admin of the hub")
    .option("--allow <permissions>", "run, terminal, or both with a comma", someOf(["run", "terminal"]))
    .option("--email <address>", "what single sign-on will know them by")
    .addOption(workspace())
    .action(async (name, options) => (await load()).add(name, options));
  user
    .command("list")
    .description("List the users")
    .option("--json", "print JSON")
    .action(async (options) => (await load()).list(options));
  user
    .command("link <name>")
    .description("Print a link that signs a browser in, once")
    .addOption(publicUrl())
    .addOption(workspace())
    .action(async (name, options) => (await load()).link(name, options));
  user
    .command("invite <name>")
    .description("Print a link with which they set a new password")
    .addOption(publicUrl())
    .action(async (name, options) => (await load()).invite(name, options));
  user
    .command("disable <name>")
    .description("Shut a user out")
    .action(async (name) => (await load()).setDisabled(name, true));
  user
    .command("enable <name>")
    .description("Let them back in")
    .action(async (name) => (await load()).setDisabled(name, false));
  user
    .command("sign-out <name>")
    .description("Sign a user out everywhere")
    .action(async (name) => (await load()).signOut(name));
  user
    .command("budget <name> <credits>")
    .description('Set their credits for each month, or "none"')
    .action(async (name, credits) => (await load()).setBudget(name, credits));
}

function addKeys(key: Command): void {
  const load = () => import("../commands/hub-admin/keys.ts");
  key
    .command("create <user>")
    .description("Print a new API key, which acts as its user")
    .option("--enrol", "a key that can only enrol machines")
    .addOption(new Option("--shared", "the machines that it enrols have no owner").implies({ enrol: true }))
    .option("--name <text>", "what it is for")
    .option("--expires <time>", "how long it lasts, such as 12h or 90d", duration)
    .addOption(workspace())
    .action(async (name, options) => (await load()).create(name, options));
  key
    .command("list")
    .description("List the keys in force")
    .option("--json", "print JSON")
    .action(async (options) => (await load()).list(options));
  key
    .command("expire <id>")
    .description("Make a key end sooner")
    .argument("<time>", "from now, such as 12h or 7d", duration)
    .action(async (id, ms) => (await load()).expire(id, ms));
  key
    .command("revoke <id>")
    .description("End a key now")
    .action(async (id) => (await load()).revoke(id));
}

function addModels(model: Command): void {
  const load = () => import("../commands/hub-admin/models.ts");
  const prices = () =>
    new Option("--prices <input/cached/output[/write]>", "credits for a million tokens of each");
  const context = () =>
    new Option("--context <tokens>", "how many tokens it takes, or auto").argParser(tokens);
  const maxOutput = () =>
    new Option("--max-output <tokens>", "how many a reply may have, or auto").argParser(tokens);
  model
    .command("add <name>")
    .description("Add a model, or replace the one of that name")
    .requiredOption("--type <type>", PROVIDER_TYPES.join(", "), oneOf(PROVIDER_TYPES))
    .option("--base-url <url>", "the provider's API (default: its usual one, or a local Ollama)", httpUrl)
    .requiredOption("--model <id>", "the provider's id for the model")
    .option("--api-key-env <variable>", "the environment variable that holds the provider's key")
    .option(
      "--header <name: value>",
      "a header for every request; may be repeated",
      (line, earlier: string[] = []) => [...earlier, line],
    )
    .option("--agent", "mark it for agent execution")
    .option("--no-trial", "do not first ask an agent's model for a tool call")
    .addOption(context())
    .addOption(maxOutput())
    .addOption(prices())
    .addHelpText("after", examples("hub model add qwen --type openai-compatible --model qwen3 --agent"))
    .action(async (name, options) => (await load()).add(name, options));
  model
    .command("set <name>")
    .description("Change a model's mark, limits or prices")
    .option("--agent", "mark it for agent execution")
    .option("--no-agent", "take the mark away")
    .option("--default", "for machines with no model of their own")
    .addOption(context())
    .addOption(maxOutput())
    .addOption(prices())
    .addHelpText("after", examples("hub model set sonnet --prices 3/0.3/15 --default"))
    .action(async (name, options) => (await load()).set(name, options));
  model
    .command("list")
    .description("List the models")
    .option("--json", "print JSON")
    .action(async (options) => (await load()).list(options));
  model
    .command("remove <name>")
    .description("Remove a model")
    .action(async (name) => (await load()).remove(name));
}
