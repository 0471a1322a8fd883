import { isIP } from "node:net";
import { type Command, InvalidArgumentError, Option } from "commander";
import { count, duration, hubUrl, portNumber } from "../arguments.ts";
import { DEFAULT_PORT } from "./shared.ts";

const LOOPBACK = "127.0.0.1";

/** The flags of `hub` and `up`. */
export function listening(command: Command): Command {
  withVariables(command, [
    new Option("--port <number>", "the port; 0 takes any").argParser(portNumber).default(DEFAULT_PORT),
    new Option("--host <address>", "the address to listen on").default(LOOPBACK),
    new Option("--public-url <url>", "where others reach the hub").argParser(hubUrl),
    new Option("--trust-proxy <ranges>", "the proxies whose X-Forwarded-For is believed").argParser(ranges),
  ]);
  return withVariables(backed(command), [
    new Option(
      "--metrics <[host:]port>",
      "serve Prometheus metrics, on loopback unless a host is given",
    ).argParser(listenAddress),
    new Option(
      "--keep-chats <time>",
      "drop the hub's copy of a chat that is idle this long, such as 90d",
    ).argParser(duration),
    new Option("--max-sockets <count>", "links and windows at once").argParser(count).default(25_000),
    new Option("--max-rate <count>", "requests a second from one caller").argParser(count).default(200),
    new Option("--drain <seconds>", "how long requests may go on when the hub stops")
      .argParser(wholeSeconds)
      .default(20),
  ]);
}

/** Neither has a parser, since Commander would print a value that one refused, with its password. */
export function backed(command: Command): Command {
  return withVariables(command, [
    new Option("--database <url>", "a PostgreSQL database, in place of the SQLite file"),
    new Option("--nats <urls>", "the NATS servers that join the hubs on that database"),
  ]);
}

/** `--public-url` is also `FARHAND_PUBLIC_URL`, and so on. */
export function variableFor(flag: string): string {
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

function wholeSeconds(text: string): number {
  if (/^\d{1,4}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Expected a whole number of seconds, from 0 to 9999.");
}
