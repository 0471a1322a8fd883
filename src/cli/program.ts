import { Command } from "commander";
import { VERSION } from "../base/version.ts";
import { addBridges } from "./declarations/bridges.ts";
import { addMachineSetup } from "./declarations/machine.ts";
import { addServers } from "./declarations/servers.ts";
import { examples } from "./declarations/shared.ts";
import { addWindows } from "./declarations/windows.ts";

/** Declares every command. Each one's code is loaded only when it runs. */
export function buildProgram(): Command {
  const program = new Command("farhand")
    .description("Talk to an AI agent on any of your machines.")
    .version(VERSION)
    .enablePositionalOptions()
    .exitOverride()
    .showHelpAfterError("Add --help to see how it is used.")
    .addHelpText("after", examples("up", 'ask web-1 "Why is the disk filling up?"', "connect list"));
  addServers(program.commandsGroup("Run Farhand:"));
  addWindows(program.commandsGroup("Talk to machines:"));
  addBridges(program.commandsGroup("Work from other tools:"));
  addMachineSetup(program.commandsGroup("Set up this machine:"));
  return program.helpCommand(false);
}
