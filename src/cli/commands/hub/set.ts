import type { Command } from "commander";
import { oneOf } from "../../parsing/values.ts";
import { print } from "../../process/output.ts";
import { setUpHub } from "./database.ts";

export function setCommand(command: Command): void {
  command
    .description("Change a setting: agents on|off, or webhook-hosts HOST,HOST")
    .argument("<setting>", "agents or webhook-hosts", oneOf(["agents", "webhook-hosts"]))
    .argument("<value>", 'on or off; or the hosts at which anyone may name a webhook, with "" for none')
    .action((name, value: string) => {
      if (name === "webhook-hosts") return setWebhookHosts(value.split(","));
      const word = value.trim().toLowerCase();
      return word === "on" || word === "off"
        ? switchAgents(word)
        : command.error("error: agents can be on or off.");
    });
}

async function setWebhookHosts(given: string[]) {
  const { allowHosts } = await import("../../../hub/routines/webhooks.ts");
  return setUpHub(async (context) => {
    const hosts = await allowHosts(context, given);
    print(
      hosts.length > 0
        ? `Anyone may name a webhook at ${hosts.join(", ")}.`
        : "Only admins may name a webhook.",
    );
  });
}

async function switchAgents(value: "on" | "off") {
  const { setAgents } = await import("../../../hub/auth/permissions.ts");
  return setUpHub(async (context) => {
    await setAgents(context, value === "on");
    print(`Agents are ${value}.`);
  });
}
