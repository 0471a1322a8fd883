import type { Command } from "commander";
import { FarhandError, parse } from "../../../base/errors.ts";
import { timeAgo } from "../../../base/time.ts";
import type { Connection } from "../../../client/connection.ts";
import { allMachines } from "../../../client/lists.ts";
import { findMachine, findMachines } from "../../../fleet/targets.ts";
import { FriendlyName, LabelPart, type Machine, nameOf, taggedName } from "../../../protocol/records.ts";
import { type ClientOptions, withHub } from "../../connections/hub.ts";
import { examples } from "../../parsing/lazy-command.ts";
import { machineList } from "../../parsing/machine-list.ts";
import { withClientOptions } from "../../parsing/options.ts";
import { printJson, printOutcome, printTable, remark } from "../../process/output.ts";

export function listCommand(command: Command): void {
  withClientOptions(command)
    .description("List the workspace's machines")
    .option("--online", "only those that are online")
    .action(listMachines);
}

export function renameCommand(command: Command): void {
  withClientOptions(command)
    .arguments("<machine> [name]")
    .description("Give a machine a friendly name, or with none take it away")
    .action(rename);
}

export function labelCommand(command: Command): void {
  withClientOptions(command)
    .argument("<machines>", "a name, or several: a,b or prod-* or env=prod,!web-3 or @FILE", machineList)
    .argument("<labels...>")
    .description("Set labels as key=value, or remove one as key-")
    .action(label);
}

export function removeCommand(command: Command): void {
  withClientOptions(command)
    .arguments("<machine>")
    .description("Remove a machine from the hub")
    .action(remove);
}

export function replaceCommand(command: Command): void {
  withClientOptions(command)
    .arguments("<old> <new>")
    .description(
      "Remove an offline machine, and give its name, labels and chats to the one that took its place",
    )
    .addHelpText("after", examples("connect replace web-1~3f2a9c web-1~b71e04"))
    .action(replace);
}

async function listMachines(options: ClientOptions & { online?: boolean }): Promise<void> {
  const all = await withHub(options, allMachines);
  const machines = all.filter(({ online }) => online || !options.online);
  if (options.json) return printJson(machines);
  if (all.length === 0) return remark('No machines yet. "farhand login URL --key KEY" enrols one.');
  if (machines.length === 0) return remark("No machine is online.");
  const { isTTY } = process.stdout;
  printTable(
    ["hostname", "status", "seen", "id", "name", "labels", "system", "version"],
    machines.map(({ hostname, online, last_seen, id, name, labels, os, version, behind }) => [
      hostname,
      online ? { text: "online", style: "green" } : { text: "offline", style: "dim" },
      last_seen === null ? "never" : isTTY ? timeAgo(last_seen) : last_seen,
      isTTY ? id.slice(0, 8) : id,
      name ?? "-",
      Object.entries(labels)
        .map((label) => label.join("="))
        .join(",") || "-",
      os ?? "",
      behind ? { text: `${version} (behind)`, style: "yellow" } : (version ?? ""),
    ]),
  );
  const behind = machines.filter(({ behind }) => behind).length;
  if (isTTY && behind > 0)
    remark(
      `\n${behind} of ${machines.length} behind the hub's build. "farhand connect upgrade MACHINES" upgrades them.`,
    );
}

function rename(given: string, wanted: string | undefined, options: ClientOptions): Promise<void> {
  return change(options, async (hub) => {
    const { id, hostname } = await findMachine(hub, given);
    const name = wanted ? parse(FriendlyName, wanted, "The name") : null;
    await hub.call("machines.update", { machine: id, name });
    return name ? `${hostname} is now also "${name}".` : `${hostname} has no friendly name.`;
  });
}

function label(list: string, changes: string[], options: ClientOptions): Promise<void> {
  return change(options, async (hub) => {
    const entries = changes
      .flatMap((text) => text.split(","))
      .map((text) => {
        const [, key, value] = /^([^=]+)(?:=(.*)|-)$/.exec(text.trim()) ?? [];
        if (key === undefined)
          throw new FarhandError("invalid", `"${text}" is not key=value, or key- to remove one.`);
        const part = (word: string) => parse(LabelPart, word.trim().toLowerCase(), `The label "${text}"`);
        return [part(key), value === undefined ? null : part(value)];
      });
    const machines = await findMachines(hub, list, remark);
    for (const { id } of machines)
      await hub.call("machines.update", { machine: id, labels: Object.fromEntries(entries) });
    return `Labelled ${machines.map(nameOf).join(", ")}.`;
  });
}

function remove(given: string, options: ClientOptions): Promise<void> {
  return change(options, async (hub) => {
    const machine = await findByWholeName(hub, given, "Removing");
    await hub.call("machines.remove", { machine: machine.id });
    return `Removed ${nameOf(machine)}, with the hub's copies of its chats.`;
  });
}

function replace(givenOld: string, givenNew: string, options: ClientOptions): Promise<void> {
  return change(options, async (hub) => {
    const old = await findByWholeName(hub, givenOld, "Replacing");
    const { id } = await findByWholeName(hub, givenNew, "Replacing");
    await hub.call("machines.replace", { machine: old.id, successor: id });
    return `Replaced ${nameOf(old)}. Its labels and chats are now those of ${nameOf(await findMachine(hub, id))}.`;
  });
}

async function findByWholeName(hub: Connection, given: string, deed: string): Promise<Machine> {
  const machine = await findMachine(hub, given, remark);
  const { id, hostname, name } = machine;
  const names = [id, id.slice(0, 8), hostname, name, taggedName(machine)];
  if (names.some((known) => known?.toLowerCase() === given.toLowerCase())) return machine;
  throw new FarhandError("invalid", `${deed} can't be undone, so give the whole name: ${hostname}.`);
}

async function change(options: ClientOptions, work: (hub: Connection) => Promise<string>): Promise<void> {
  const message = await withHub(options, work);
  printOutcome(options, { message }, message);
}
