import { isIP } from "node:net";
import { join } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { farhandPaths } from "../../config/paths.ts";
import type { Hub, HubOptions } from "../../hub/hub.ts";
import { createLog } from "../../platform/log.ts";
import { examples, type LazyCommand } from "../parsing/lazy-command.ts";
import { count, DEFAULT_PORT, duration, hubUrl, portNumber, wholeNumber } from "../parsing/values.ts";
import { stopSignal } from "../process/lifetime.ts";

const LOOPBACK = "127.0.0.1";
const wholeSeconds = wholeNumber(/^\d{1,4}$/, "Expected a whole number of seconds, from 0 to 9999.");

/** What the flags of `hub` and `up` give. */
export type ListenOptions = Omit<HubOptions, "paths" | "log" | "webFolder" | "ambientModel" | "tryModel">;

export function hubCommand(hub: LazyCommand): void {
  withListenOptions(hub)
    .description("Serve a hub, or manage its users, keys and models")
    .addHelpText("after", examples("hub", "hub user add ops --admin --allow run", "hub set agents on"))
    .action(serve);
  hub.extendSubcommand = (subcommand) => passBackingOptions(subcommand, hub);
  hub
    .lazy("user", () => import("./hub/user.ts"))
    .lazy("key", () => import("./hub/key.ts"))
    .lazy("model", () => import("./hub/model.ts"))
    .lazy("set", () => import("./hub/set.ts"))
    .lazy("backup", () => import("./hub/transfer.ts"))
    .lazy("restore", () => import("./hub/transfer.ts"))
    .lazy("migrate", () => import("./hub/transfer.ts"));
}

async function serve(options: ListenOptions): Promise<void> {
  const { agentsAreOn } = await import("../../hub/auth/permissions.ts");
  const stopped = stopSignal();
  const log = createLog("hub");
  const running = await startHubHere({ ...options, log });
  // This is asked before "Listening", so that a database outage can't end a hub that has said it is up.
  const agents = await agentsAreOn(running.db);
  log.info(`Listening on ${running.site.localUrl}`);
  if (!agents) log.info('Agents are off. "farhand hub set agents on" switches them on.');
  await stopped;
  await running.close();
  log.info("Stopped.");
}

export async function startHubHere(
  options: ListenOptions & Pick<HubOptions, "log" | "ambientModel">,
): Promise<Hub> {
  const { startHub } = await import("../../hub/hub.ts");
  return startHub({
    ...options,
    paths: farhandPaths(),
    // The build puts the web app beside the bundle.
    webFolder: join(import.meta.dirname, "web"),
    // A hub seldom needs the agent and its tools, so they are loaded only for a trial.
    tryModel: async (model, signal) =>
      (await import("../../daemon/engines/model-trial.ts")).tryModel(model, signal),
  });
}

export function withListenOptions(command: Command): Command {
  withVariables(command, [
    new Option("--port <number>", "the port; 0 takes any").argParser(portNumber).default(DEFAULT_PORT),
    new Option("--host <address>", "the address to listen on").default(LOOPBACK),
    new Option("--public-url <url>", "where others reach the hub").argParser(hubUrl),
    new Option("--trust-proxy <ranges>", "the proxies whose X-Forwarded-For is believed").argParser(ranges),
  ]);
  return withVariables(withBackingOptions(command), [
    new Option(
      "--metrics <[host:]port>",
      "serve Prometheus metrics, on loopback unless a host is given",
    ).argParser(listenAddress),
    new Option(
      "--keep-chats <time>",
      "drop the hub's copy of a chat that is idle this long, such as 90d",
    ).argParser(duration),
    new Option("--max-sockets <count>", "links and clients at once").argParser(count).default(25_000),
    new Option("--max-rate <count>", "requests a second from one caller").argParser(count).default(200),
    new Option("--drain <seconds>", "how long requests may go on when the hub stops")
      .argParser(wholeSeconds)
      .default(20),
  ]);
}

/** Adds `--database` and `--nats`. They have no parser, since Commander would print a refused URL with its password. */
function withBackingOptions(command: Command): Command {
  return withVariables(command, [
    new Option("--database <url>", "a PostgreSQL database, in place of the SQLite file"),
    new Option("--nats <urls>", "the NATS servers that join the hubs on that database"),
  ]);
}

/** Every command under `hub` takes `--database` and `--nats`, before its name or after it. */
function passBackingOptions(command: Command, hub: Command): void {
  for (const child of command.commands) passBackingOptions(child, hub);
  if (command.commands.length > 0) return;
  withBackingOptions(command).hook("preAction", () => {
    for (const name of ["database", "nats"]) {
      const given = [command, hub].find((level) => level.getOptionValueSource(name) === "cli");
      if (given) process.env[variableFor(name)] = given.getOptionValue(name);
    }
  });
}

/** `--public-url` is also `FARHAND_PUBLIC_URL`, and so on. */
function variableFor(flag: string): string {
  return `FARHAND_${flag.toUpperCase().replaceAll("-", "_")}`;
}

function withVariables(command: Command, options: Option[]): Command {
  for (const option of options) command.addOption(option.env(variableFor(option.name())));
  return command;
}

function listenAddress(text: string): { host: string; port: number } {
  const colon = text.lastIndexOf(":");
  const host = text.slice(0, Math.max(0, colon)).replace(/^\[|\]$/g, "");
  return { host: host || LOOPBACK, port: portNumber(text.slice(colon + 1)) };
}

function ranges(text: string): string[] {
  const all = text.split(",").map((range) => range.trim());
  if (all.every(isRange)) return all;
  throw new InvalidArgumentError("Expected addresses or ranges with commas, such as 10.0.0.5,172.16.0.0/12.");
}

function isRange(text: string): boolean {
  const [, address = "", bits = "1"] = /^([^/]+)(?:\/([1-9]\d*))?$/.exec(text) ?? [];
  return isIP(address) !== 0 && Number(bits) <= (isIP(address) === 4 ? 32 : 128);
}
