import * as z from "zod";
import { clipOutput } from "../../agent/clip.ts";
import { defineTool } from "../../agent/tool.ts";
import { namesSeveral } from "../../client/resolve.ts";
import { FarhandError } from "../../protocol/errors.ts";
import type { Machine } from "../../protocol/records.ts";
import { CommandText } from "../execute-command.ts";
import { dispatch, type Fleet, reachable, resolveOne, resolveSeveral, seconds } from "./fleet.ts";
import { reportOne } from "./report.ts";
import { spread } from "./spread.ts";

const Input = z.object({
  operation: z.enum(["exec", "list", "whoami"]),
  hostname: z.string().nullish().describe("For exec: a name, or several as a,b or prod-* or env=prod."),
  command: CommandText.or(z.literal("")).nullish(),
  timeout: z.number().positive().nullish().describe("Seconds. Default 120, at most 600."),
  unconfined: z
    .boolean()
    .nullish()
    .describe("Run outside that machine's sandbox, to change things or use the network."),
});

export function connectTool(fleet: Fleet) {
  return defineTool({
    name: "connect",
    description:
      "exec runs a shell command on other machines, with no agent in between. list shows the machines. whoami says whom you act for.",
    input: Input,
    effects: () => [],
    async run({ operation, hostname, command, timeout, unconfined }, context) {
      if (operation === "whoami") return fleet.describe();
      if (operation === "list")
        return clipOutput((await reachable(fleet)).map(describe).join("\n")) || "There are no machines.";
      if (!hostname || !command) throw new FarhandError("invalid", "exec needs a hostname and a command.");
      const errand = { command, unconfined: unconfined ?? undefined };
      if (namesSeveral(hostname))
        return spread(fleet, await resolveSeveral(fleet, [hostname]), errand, context, {
          operation,
          timeout,
        });
      const machine = await resolveOne(fleet, hostname);
      return reportOne(
        await dispatch(fleet, machine, errand, context, { operation, timeout: seconds(timeout) }),
      );
    },
  });
}

function describe({ hostname, name, online, os, labels }: Machine): string {
  const tags = Object.entries(labels).map((label) => label.join("="));
  return [hostname, name && `(${name})`, online ? "online" : "offline", os, ...tags]
    .filter(Boolean)
    .join("  ");
}
