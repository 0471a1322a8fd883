import { FarhandError } from "../../base/errors.ts";
import { randomId, SessionId } from "../../base/ids.ts";
import { ask } from "../../client/ask.ts";
import { deliver } from "../../client/deliver.ts";
import { readLocalAttachments } from "../../client/node/attachments.ts";
import type { LocalAttachment } from "../../client/upload.ts";
import { farhandPaths, type Paths } from "../../config/paths.ts";
import { unlocking } from "../../fleet/run-on-machine.ts";
import { findMachines } from "../../fleet/targets.ts";
import type { Effort } from "../../protocol/model.ts";
import type { Mode } from "../../protocol/modes.ts";
import type { Opened } from "../../tui/reach.ts";
import { ChatReach } from "../chat-reach.ts";
import { Desk } from "../desk.ts";
import type { WindowOptions } from "../hub-access.ts";
import { failingAsJson } from "../output/failure.ts";
import { remark } from "../output/terminal.ts";
import { promptText } from "../prompt-text.ts";
import { stopSignal } from "../serving.ts";
import { noSuchSession, shortSessionId } from "../session-ids.ts";
import { findIn, localSessions } from "../session-sources.ts";
import { interruption, turnWindow } from "../turn-window.ts";

interface ChatOptions extends WindowOptions {
  prompt?: string;
  machine?: string;
  mode?: Mode;
  model?: string;
  effort?: Effort;
  attach?: string[];
  continue?: boolean;
  /** True: the person picks one. */
  resume?: string | true;
}

/** A chat on this machine's own daemon. It needs a hub only to reach other machines. */
export function chat(options: ChatOptions): Promise<void> {
  return failingAsJson(options.json, async () => {
    const prompt = options.prompt === undefined ? undefined : await promptText(options.prompt);
    const files = readLocalAttachments(options.attach ?? []);
    const paths = farhandPaths();
    const reach = new ChatReach(paths, options);
    try {
      const opened = await openChosen(reach, paths, options);
      const { connection, session } = opened;
      const desk = new Desk({ hub: () => reach.hub(), local: { session, daemon: connection } });
      // With -p, the mode is for that one turn.
      const change = {
        model: options.model,
        effort: options.effort,
        mode: opened.fresh || prompt ? undefined : options.mode,
      };
      if (Object.values(change).some(Boolean))
        await unlocking(opened.machine, desk, () =>
          deliver(connection, "session.configure", { session, id: randomId(), ...change }),
        );
      if (prompt !== undefined) return await runOneTurn(opened, desk, prompt, files, options);

      const { TerminalChat } = await import("../../tui/terminal-chat.ts");
      const start = { opened, files, historyFile: paths.promptHistory, pick: options.resume === true };
      const { transcript, opened: last } = await new TerminalChat(reach, start).run(stopSignal());
      const state = transcript.turn ? "The turn goes on. " : "";
      if (transcript.title)
        remark(`${state}To come back: farhand chat --resume ${shortSessionId(last.session)}`);
    } finally {
      reach.close();
    }
  });
}

async function openChosen(reach: ChatReach, paths: Paths, options: ChatOptions): Promise<Opened> {
  const { resume, machine } = options;
  const local = resume || options.continue ? localSessions(paths) : undefined;
  if (typeof resume === "string") {
    const given = resume.trim();
    const session =
      SessionId.safeParse(given).data ??
      (local && (await findIn(local, given))) ??
      (await findIn(reach, given));
    if (!session) throw noSuchSession(given);
    return reach.open(session);
  }
  if (options.continue) {
    const here = ((await local?.list()) ?? []).filter(
      ({ directory, terminal, title }) => directory === process.cwd() && terminal && title,
    );
    const [latest] = here.sort((a, b) => b.updated.localeCompare(a.updated));
    if (!latest) throw new FarhandError("not_found", `There is no chat in ${process.cwd()} to continue.`);
    return reach.open(latest.id);
  }
  const named = machine === undefined ? undefined : await findMachines(await reach.hub(), machine, remark);
  return reach.create({ targets: named?.map(({ id, hostname }) => ({ id, hostname })) });
}

async function runOneTurn(
  opened: Opened,
  desk: Desk,
  prompt: string,
  files: LocalAttachment[],
  options: ChatOptions,
): Promise<void> {
  const { connection, machine, session, login } = opened;
  const { onEvent, close } = turnWindow(machine, desk, options.json);
  // What is piped in was not typed, so a log's @path or /command stays text.
  const typed = options.prompt !== "-";
  const question = {
    prompt,
    typed,
    files,
    session,
    login,
    mode: options.mode,
    signal: interruption(),
    onEvent,
  };
  await unlocking(machine, desk, () => ask(connection, machine, question)).finally(close);
}
