import * as z from "zod";
import { defineTool } from "../../agent/tool.ts";
import { FarhandError } from "../../base/errors.ts";
import type { Fleet } from "./scope.ts";
import { senderFor } from "./scope.ts";
import { ExecInput, execOn, listMachines } from "./tasks.ts";

const Input = z.object({
  operation: z.enum(["exec", "list", "whoami"]),
  ...ExecInput.shape,
  hostname: z.string().nullish().describe("For exec: a name, or several as a,b or prod-* or env=prod."),
  command: ExecInput.shape.command.or(z.literal("")).nullish(),
});

export function connectTool(fleet: Fleet) {
  return defineTool({
    name: "connect",
    description:
      "exec runs a shell command on other machines, with no agent in between. list shows the machines. whoami says whom you act for.",
    input: Input,
    effects: () => [],
    async run({ operation, hostname, command, ...terms }, context) {
      if (operation === "whoami") return fleet.describe();
      if (operation === "list") return listMachines(fleet);
      if (!hostname || !command) throw new FarhandError("invalid", "exec needs a hostname and a command.");
      return execOn(fleet, { hostname, command, ...terms }, senderFor(context));
    },
  });
}
