import { CommanderError } from "commander";
import { VERSION } from "../base/version.ts";
import { examples, LazyCommand } from "./parsing/lazy-command.ts";

const USAGE_EXIT_CODE = 2;

const program = new LazyCommand("farhand")
  .description("Talk to an AI agent on any of your machines.")
  .version(VERSION)
  .enablePositionalOptions()
  .exitOverride()
  .helpCommand(false)
  .showHelpAfterError("Add --help to see how it is used.")
  .addHelpText("after", examples("up", 'ask web-1 "Why is the disk filling up?"', "connect list"));

// The table of commands. A new one is a file in commands/ and a line here.
program
  .commandsGroup("Run Farhand:")
  .lazy("up", () => import("./commands/up.ts"))
  .lazy("hub", () => import("./commands/hub.ts"))
  .lazy("daemon", () => import("./commands/daemon.ts"))
  .lazy("askpass", () => import("./commands/askpass.ts"), { hidden: true })
  .lazy("service", () => import("./commands/service.ts"))
  .lazy("reap", () => import("./commands/daemon.ts"), { hidden: true });
program
  .commandsGroup("Talk to machines:")
  .lazy("ask", () => import("./commands/ask.ts"))
  .lazy("chat", () => import("./commands/chat.ts"))
  .lazy("connect", () => import("./commands/connect.ts"))
  .lazy("runs", () => import("./commands/runs.ts"))
  .lazy("schedules", () => import("./commands/routines.ts"))
  .lazy("triggers", () => import("./commands/routines.ts"))
  .lazy("notices", () => import("./commands/routines.ts"))
  .lazy("audit", () => import("./commands/audit.ts"))
  .lazy("desktop", () => import("./commands/desktop.ts"))
  .lazy("sessions", () => import("./commands/sessions.ts"))
  .lazy("approvals", () => import("./commands/approvals.ts"));
program
  .commandsGroup("Work from other tools:")
  .lazy("mcp", () => import("./commands/bridges.ts"))
  .lazy("acp", () => import("./commands/bridges.ts"));
program
  .commandsGroup("Set up this machine:")
  .lazy("login", () => import("./commands/login.ts"))
  .lazy("logout", () => import("./commands/login.ts"))
  .lazy("uninstall", () => import("./commands/installer.ts"))
  .lazy("installer", () => import("./commands/installer.ts"), { hidden: true })
  .lazy("trust", () => import("./commands/trust.ts"))
  .lazy("remote", () => import("./commands/remote.ts"))
  .lazy("permissions", () => import("./commands/permissions.ts"))
  .lazy("doctor", () => import("./commands/doctor.ts"))
  .lazy("schema", () => import("./commands/schema.ts"))
  .lazy("completion", () => import("./commands/completion.ts"))
  .lazy("__complete", () => import("./commands/completion.ts"), { hidden: true });

// A reader such as `head` may leave before the output ends. That needs no message, but it is not a success.
process.stdout.on("error", () => process.exit(1));

// Node exits with 0 once it has nothing left to wait for, even if a promise has not settled.
const abandoned = () => fail(new Error("The command stopped before its work was done."));
process.once("beforeExit", abandoned);

program
  .hook("preAction", async () => (await import("../platform/network/outbound.ts")).routeOutbound())
  .parseAsync()
  .finally(() => process.off("beforeExit", abandoned))
  .catch(fail);

async function fail(error: unknown): Promise<void> {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : USAGE_EXIT_CODE;
    return;
  }
  (await import("./process/output.ts")).printFailure(error);
  // A server that failed half-way through its start may still hold sockets.
  process.stderr.write("", () => process.exit(1));
}
