import { type Command, Option } from "commander";
import { EFFORTS } from "../../protocol/model.ts";
import { MODES } from "../../protocol/modes.ts";
import { count, oneOf, seconds } from "../arguments.ts";
import { addFleet } from "./fleet.ts";
import { attachOption, examples, signedIn } from "./shared.ts";

export function addWindows(program: Command): void {
  signedIn(program.command("ask"))
    .description("Ask the agent on one machine, or on many")
    .argument(
      "<machines>",
      "a hostname, name or id, or the start of one; or several: a,b or prod-* or env=prod",
    )
    .argument("<prompt...>", 'what to ask; "-" reads it from stdin, and "!command" runs a command')
    .option("--session <id>", "continue an earlier session")
    .addOption(attachOption())
    .option("--mode <mode>", MODES.join(", "), oneOf(MODES))
    .option("--timeout <seconds>", "stop the turn after this long (default on several: 120)", seconds)
    .option("--max-parallel <n>", "how many machines at once (default: 64)", count)
    .addHelpText(
      "after",
      examples('ask web-1 "Is nginx healthy?"', "ask web-1 '!uptime'", "ask db - < notes.txt"),
    )
    .action(async (machine, words, options) =>
      (await import("../commands/ask.ts")).ask(machine, words, options),
    );

  addChat(program);
  addFleet(program);

  program
    .command("desktop")
    .description("Open the hub's web app in a window of its own")
    .option("--browser <program>", "the Chromium-family browser to use (default: the first found)")
    .action(async (options) => (await import("../commands/desktop.ts")).desktop(options));

  const load = () => import("../commands/sessions.ts");
  const sessions = program.command("sessions").description("List, show, switch, rename and delete sessions");
  signedIn(sessions.command("list"))
    .description("List this machine's sessions, and yours on the hub")
    .action(async (options) => (await load()).list(options));
  signedIn(sessions.command("show <id>"))
    .description("Print a session's transcript")
    .action(async (id, options) => (await load()).show(id, options));
  signedIn(sessions.command("set <id>"))
    .description("Switch a session's mode, model or effort, from its next step on")
    .option("--mode <mode>", MODES.join(", "), oneOf(MODES))
    .option("--model <model>", 'PROVIDER/MODEL, hub/NAME, or "default"')
    .option("--effort <effort>", `${EFFORTS.join(", ")} or default`, oneOf([...EFFORTS, "default"]))
    .action(async (id, options, command) => {
      if (!options.mode && !options.model && !options.effort)
        command.error("error: give --mode, --model or --effort");
      await (await load()).configure(id, options);
    });
  signedIn(sessions.command("rename <id> <title...>"))
    .description("Give a session a title")
    .action(async (id, words, options) => (await load()).rename(id, words.join(" "), options));
  signedIn(sessions.command("share <id>"))
    .description("Open a chat of yours to the workspace, or close it again")
    .argument("<access>", "watch, drive or off", oneOf(["watch", "drive", "off"]))
    .action(async (id, access, options) => (await load()).share(id, access, options));
  signedIn(sessions.command("delete <id>"))
    .description("Delete a session from its machine and from the hub")
    .action(async (id, options) => (await load()).remove(id, options));

  addApprovals(program.command("approvals").description("List and answer the cards that are waiting"));
}

function addChat(program: Command): void {
  signedIn(program.command("chat"))
    .description("Chat with this machine's agent, which can also direct others")
    .option("-p, --prompt <prompt>", 'run one turn and exit; "-" reads it from stdin')
    .addOption(
      new Option(
        "--machine <machines>",
        "coordinate these, with no local tools: a,b or prod-* or env=prod",
      ).conflicts(["resume", "continue"]),
    )
    .option("--mode <mode>", MODES.join(", "), oneOf(MODES))
    .option("--model <model>", "PROVIDER/MODEL or hub/NAME")
    .option("--effort <effort>", `how hard the model reasons: ${EFFORTS.join(", ")}`, oneOf(EFFORTS))
    .addOption(attachOption())
    .addOption(
      new Option("-c, --continue", "go on with the latest chat in this directory").conflicts("resume"),
    )
    .option("--resume [id]", "open a session, here or on another machine; with no id, pick one")
    .addHelpText(
      "after",
      examples("chat", "chat --continue", 'chat --machine "web-*" -p "Which one is short of disk?"'),
    )
    .action(async (options, command) => {
      const oneTurn = options.prompt !== undefined;
      if (!oneTurn && (options.json || !process.stdin.isTTY || !process.stdout.isTTY))
        command.error("error: with --json or with no terminal, give the message as -p PROMPT");
      if (oneTurn && options.resume === true) command.error("error: with -p, --resume needs an id");
      await (await import("../commands/chat.ts")).chat(options);
    });
}

function addApprovals(approvals: Command): void {
  const load = () => import("../commands/approvals.ts");
  const command = (usage: string, description: string, isDefault = false) =>
    signedIn(approvals.command(usage, { isDefault }))
      .description(description)
      .option("--machine <name>", "only on this machine");

  approvals.addHelpText(
    "after",
    examples("approvals", "approvals allow 3f2a", 'approvals deny 3f2a --note "Not in prod"'),
  );
  command("list", "List the cards that you can see", true).action(async (options) =>
    (await load()).list(options),
  );
  command("allow <id>", "Allow a call")
    .addOption(new Option("--always", "and the same call for the rest of its session").conflicts("command"))
    .option("--command <command>", "run this command in its place")
    .action(async (id, options) => (await load()).answer(id, "allow", options));
  command("deny <id>", "Deny a call")
    .option("--note <text>", "what to tell the agent")
    .action(async (id, options) => (await load()).answer(id, "deny", options));
  command(
    "reply <id> <text...>",
    "Answer a question by an option's number or in words, or send a plan back",
  ).action(async (id, words, options) =>
    (await load()).answer(id, "reply", { ...options, note: words.join(" ") }),
  );
  command("accept <id>", "Carry out a plan")
    .option("--mode <mode>", "edit or manual (default: manual)", oneOf(["edit", "manual"]))
    .action(async (id, options) => (await load()).answer(id, "accept", options));
  command("dismiss <id>", "Dismiss a question or a plan").action(async (id, options) =>
    (await load()).answer(id, "dismiss", options),
  );
}
