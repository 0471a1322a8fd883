import type { Command } from "commander";
import { oneOf } from "../../parsing/values.ts";
import { print } from "../../process/output.ts";
import { setUpHub } from "./database.ts";

export function setCommand(command: Command): void {
  command
    .description("Change a switch: agents on|off")
    .argument("<switch>", "agents", oneOf(["agents"]))
    .argument("<value>", "on or off", oneOf(["on", "off"]))
    .action((_name, value) => switchAgents(value));
}

async function switchAgents(value: "on" | "off") {
  const { setAgents } = await import("../../../hub/auth/permissions.ts");
  return setUpHub(async (context) => {
    await setAgents(context, value === "on");
    print(`Agents are ${value}.`);
  });
}
