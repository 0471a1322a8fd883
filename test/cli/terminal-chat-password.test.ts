import { test } from "vitest";
import { openChat, startMachines } from "../support/fleet.ts";
import { openTerminal } from "../support/terminal.ts";

const withPassword = (password) => ({ env: { FARHAND_MACHINE_PASSWORD: password } });

test("the terminal chat asks for a machine's password, whatever the environment holds for another", async () => {
  const { hub, machines, laptop } = await startMachines(["db-1"]);
  const [machine] = machines;
  const chat = await openChat(await hub.connect(), machine);
  machine.model.reply("From the server.");
  await chat.send("Hello");
  await chat.has(1, "done");
  await machine.start(["connect", "password", "set"], withPassword("open sesame")).exited;

  const terminal = openTerminal(laptop, ["chat", "--resume", chat.session], withPassword("another's"));
  await terminal.shows("db-1 needs its password.");
  terminal.say("open sesame");
  await terminal.shows("From the server.");
});
