import { FarhandError, parse } from "../../base/errors.ts";
import { findMachine, findMachines } from "../../fleet/targets.ts";
import { FriendlyName, LabelPart, nameOf } from "../../protocol/records.ts";
import { type WindowOptions, withHub } from "../hub-access.ts";
import { failingAsJson } from "../output/failure.ts";
import { print, printJson, remark } from "../output/terminal.ts";

export function rename(given: string, wanted: string | undefined, options: WindowOptions): Promise<void> {
  return change(options, async (hub) => {
    const { id, hostname } = await findMachine(hub, given);
    const name = wanted ? parse(FriendlyName, wanted, "The name") : null;
    await hub.call("machines.update", { machine: id, name });
    return name ? `${hostname} is now also "${name}".` : `${hostname} has no friendly name.`;
  });
}

/** `key=value` sets a label, and `key-` removes it. */
export function label(list: string, changes: string[], options: WindowOptions): Promise<void> {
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

export function remove(given: string, options: WindowOptions): Promise<void> {
  return change(options, async (hub) => {
    const { id, hostname, name } = await findMachine(hub, given, remark);
    if (![id, id.slice(0, 8), hostname, name].some((known) => known?.toLowerCase() === given.toLowerCase())) {
      throw new FarhandError("invalid", `Removing can't be undone, so give the whole name: ${hostname}.`);
    }
    await hub.call("machines.remove", { machine: id });
    return `Removed ${hostname}, with the hub's copies of its chats.`;
  });
}

function change(options: WindowOptions, work: Parameters<typeof withHub<string>>[1]): Promise<void> {
  return failingAsJson(options.json, async () => {
    const message = await withHub(options, work);
    if (options.json) printJson({ message });
    else print(message);
  });
}
