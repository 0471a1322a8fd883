import { setAgents } from "../../../hub/auth/switches.ts";
import { print } from "../../output/terminal.ts";
import { atHubShell } from "./shell.ts";

export function agents(value: "on" | "off") {
  return atHubShell(async (acting) => {
    await setAgents(acting, value === "on");
    print(`Agents are ${value}.`);
  });
}
