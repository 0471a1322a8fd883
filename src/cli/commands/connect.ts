import { timeAgo } from "../../base/time.ts";
import { type WindowOptions, withHub } from "../hub-access.ts";
import { failingAsJson } from "../output/failure.ts";
import { printJson, printTable, remark } from "../output/terminal.ts";

export function listMachines(options: WindowOptions & { online?: boolean }): Promise<void> {
  return failingAsJson(options.json, async () => {
    const all = await withHub(options, (hub) => hub.call("machines.list", {}));
    const machines = all.filter(({ online }) => online || !options.online);
    if (options.json) return printJson(machines);
    if (all.length === 0) return remark('No machines yet. "farhand login URL --key KEY" enrols one.');
    if (machines.length === 0) return remark("No machine is online.");
    const { isTTY } = process.stdout;
    printTable(
      ["hostname", "status", "seen", "id", "name", "labels", "system"],
      machines.map(({ hostname, online, last_seen, id, name, labels, os }) => [
        hostname,
        online ? { text: "online", style: "green" } : { text: "offline", style: "dim" },
        last_seen === null ? "never" : isTTY ? timeAgo(last_seen) : last_seen,
        isTTY ? id.slice(0, 8) : id,
        name ?? "-",
        Object.entries(labels)
          .map((label) => label.join("="))
          .join(",") || "-",
        os ?? "",
      ]),
    );
  });
}
