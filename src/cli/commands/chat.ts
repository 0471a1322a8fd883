import { type Command, Option } from "commander";
import { FarhandError } from "../../base/errors.ts";
import { SessionId } from "../../base/ids.ts";
import { readLocalAttachments } from "../../client/node/attachments.ts";
import { withUnlock } from "../../client/passwords.ts";
import { ClientSession, type SessionRoute } from "../../client/session.ts";
import { farhandPaths, type Paths } from "../../config/paths.ts";
import { findMachines } from "../../fleet/targets.ts";
import { EFFORTS, type Effort } from "../../protocol/model.ts";
import type { Mode } from "../../protocol/policy.ts";
import type { ClientOptions } from "../connections/hub.ts";
import { examples } from "../parsing/lazy-command.ts";
import { machineList } from "../parsing/machine-list.ts";
import { attachOption, modeOption, withClientOptions } from "../parsing/options.ts";
import { oneOf } from "../parsing/values.ts";
import { stopSignal } from "../process/lifetime.ts";
import { remark } from "../process/output.ts";
import { noSuchSession, shortSessionId } from "../sessions/ids.ts";
import { ChatLocator } from "../sessions/locator.ts";
import { findIn, localSessions } from "../sessions/sources.ts";
import { CardPrompter } from "../turns/card-prompter.ts";
import { type MessageOptions, noStdinOption, readMessage } from "../turns/message.ts";
import { runTurn } from "../turns/run-turn.ts";

interface ChatOptions extends ClientOptions, MessageOptions {
  prompt?: string;
  machine?: string;
  mode?: Mode;
  model?: string;
  effort?: Effort;
  continue?: boolean;
  /** True: the person picks one. */
  resume?: string | true;
}

export function chatCommand(command: Command): void {
  withClientOptions(command)
    .description("Chat with this machine's agent, which can also direct others")
    .option("-p, --prompt <prompt>", 'run one turn and exit; "-" reads it from stdin')
    .addOption(
      new Option(
        "--machine <machines>",
        "coordinate these, with no local tools: a,b or prod-* or env=prod,!web-3 or @FILE",
      )
        .argParser(machineList)
        .conflicts(["resume", "continue"]),
    )
    .addOption(modeOption())
    .option("--model <model>", "PROVIDER/MODEL or hub/NAME")
    .option("--effort <effort>", `how hard the model reasons: ${EFFORTS.join(", ")}`, oneOf(EFFORTS))
    .addOption(attachOption())
    .addOption(noStdinOption())
    .addOption(
      new Option("-c, --continue", "go on with the latest chat in this directory").conflicts("resume"),
    )
    .option("--resume [id]", "open a session, here or on another machine; with no id, pick one")
    .addHelpText(
      "after",
      examples("chat", "chat --continue", 'chat --machine "web-*" -p "Which one is short of disk?"'),
    )
    .action(async (options) => {
      const oneTurn = options.prompt !== undefined;
      if (!oneTurn && (options.json || !process.stdin.isTTY || !process.stdout.isTTY))
        command.error("error: with --json or with no terminal, give the message as -p PROMPT");
      if (oneTurn && options.resume === true) command.error("error: with -p, --resume needs an id");
      await chat(options);
    });
}

/** A chat on this machine's own daemon. It needs a hub only to reach other machines. */
async function chat(options: ChatOptions): Promise<void> {
  const message = options.prompt === undefined ? undefined : await readMessage(options.prompt, options);
  const files = message?.files ?? readLocalAttachments(options.attach ?? []);
  const paths = farhandPaths();
  const locator = new ChatLocator(paths, options);
  try {
    const route = await openChosen(locator, paths, options);
    const prompter = new CardPrompter({ hub: () => locator.hub(), own: route });
    const { model, effort, mode, json } = options;
    // With -p, the mode is for that one turn.
    const change = { model, effort, mode: route.fresh || message ? undefined : mode };
    if (Object.values(change).some(Boolean))
      await withUnlock(route.machine, prompter, () => new ClientSession(route).configure(change));
    if (message) {
      const { session, login } = route;
      return await runTurn(route, prompter, { ...message, session, login, mode, json });
    }

    const { TerminalChat } = await import("../../tui/terminal-chat.ts");
    const start = { route, files, historyFile: paths.promptHistory, pick: options.resume === true };
    const { transcript, route: last } = await new TerminalChat(locator, start).run(stopSignal());
    const state = transcript.turn ? "The turn goes on. " : "";
    if (transcript.title)
      remark(`${state}To come back: farhand chat --resume ${shortSessionId(last.session)}`);
  } finally {
    locator.close();
  }
}

async function openChosen(locator: ChatLocator, paths: Paths, options: ChatOptions): Promise<SessionRoute> {
  const { resume, machine } = options;
  const local = resume || options.continue ? await localSessions(paths) : undefined;
  if (typeof resume === "string") {
    const given = resume.trim();
    const session =
      SessionId.safeParse(given).data ??
      (local && (await findIn(local, given))) ??
      (await findIn(locator, given));
    if (!session) throw noSuchSession(given);
    return locator.open(session);
  }
  if (options.continue) {
    const here = ((await local?.list()) ?? []).filter(
      ({ directory, terminal, title }) => directory === process.cwd() && terminal && title,
    );
    const [latest] = here.sort((a, b) => b.updated.localeCompare(a.updated));
    if (!latest) throw new FarhandError("not_found", `There is no chat in ${process.cwd()} to continue.`);
    return locator.open(latest.id);
  }
  const named = machine === undefined ? undefined : await findMachines(await locator.hub(), machine, remark);
  const targets = named?.map(({ id, hostname }) => ({ id, hostname }));
  return locator.create(locator.self, { directory: process.cwd(), targets });
}
