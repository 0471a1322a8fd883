import { FarhandError } from "../base/errors.ts";
import { timeAgo } from "../base/time.ts";
import { CLIENT_COMMANDS } from "../client/completion.ts";
import { readLocalAttachments } from "../client/node/attachments.ts";
import type { LocalAttachment, SessionLocator, SessionRoute } from "../client/session.ts";
import { changeNamed, type Setting, settingChoices, settingsToKeep } from "../present/settings.ts";
import type { LentModels } from "../protocol/http.ts";
import type { Chat } from "./chat.ts";
import type { Dialogs } from "./dialogs.ts";

export const TERMINAL_COMMANDS = {
  ...CLIENT_COMMANDS,
  resume: { description: "Open another chat, here or on another machine" },
  attach: { description: "Send a file with the next message", hint: "<file>" },
  remote: { description: "Share this chat with your browser until you leave", hint: "[title|off]" },
  exit: { description: "Leave; a running turn goes on" },
};

const KEYS = {
  enter: "Send; during a turn, queue for its next step",
  "ctrl+j, alt+enter": "New line",
  "up, down": "Earlier messages",
  "@": "Mention a file, a folder/ or file#10-20",
  "/": "Commands, the machine's too",
  "!": "Run a command yourself",
  esc: "Stop the turn, and take back what is queued",
  "alt+up": "Take back the last queued message",
  "shift+tab": "Next mode",
  "ctrl+o": "Show or fold reasoning and full output",
  "ctrl+c, ctrl+d": "Clear the draft, then leave",
};

/** What the commands need of the screen. */
export interface CommandContext {
  readonly chat: Chat;
  readonly locator: SessionLocator;
  readonly dialogs: Dialogs;
  /** The attachments of the next message. */
  readonly files: LocalAttachment[];
  readonly lent?: LentModels;
  /** Switches to another session. */
  show(route: SessionRoute): Promise<undefined>;
  leave(): void;
  send(text: string): Promise<undefined>;
  /** Puts text back into the composer. */
  keep(text: string): void;
}

/** A command gives what to tell the person, if anything. */
type Command = (app: CommandContext, argument: string) => Promise<string | undefined> | string | undefined;

const COMMANDS: Record<keyof typeof TERMINAL_COMMANDS, Command> = {
  new: startAnother,
  rename: async ({ chat }, title) =>
    void (await chat.session.rename(required(title, "/rename Disk full on web-1"))),
  model: (app, name) => change(app, "model", name),
  mode: (app, name) => change(app, "mode", name),
  effort: (app, name) => change(app, "effort", name),
  help: (app, text) => {
    app.keep(text);
    const commands = Object.entries(TERMINAL_COMMANDS).map(([name, { description }]) => [
      `/${name}`,
      description,
    ]);
    return [...Object.entries(KEYS), ...commands]
      .map(([key = "", meaning]) => key.padEnd(20) + meaning)
      .join("\n");
  },
  resume,
  attach(app, path) {
    // A terminal quotes or escapes the path of a file that is dropped on it.
    const bare =
      /^(["'])(.*)\1$/.exec(required(path, "/attach screenshot.png"))?.[2] ?? path.replace(/\\(.)/g, "$1");
    app.files.push(...readLocalAttachments([bare], app.files));
    return undefined;
  },
  remote,
  exit: (app) => void app.leave(),
};

export function commandNamed(name: string): Command | undefined {
  return Object.entries(COMMANDS).find(([known]) => known === name)?.[1];
}

export async function nextMode({ chat }: CommandContext): Promise<undefined> {
  const modes = chat.offer
    ? settingChoices(chat.transcript, chat.offer).mode.filter(({ disabled }) => !disabled)
    : [];
  const next = modes[(modes.findIndex(({ current }) => current) + 1) % modes.length];
  if (next) await chat.session.configure(next.change);
}

export async function resume(app: CommandContext): Promise<string | undefined> {
  const others = (await app.locator.list()).filter(({ id }) => id !== app.chat.route.session);
  if (others.length === 0) return "There is no other chat yet.";
  const entries = others.map(({ id, title, hostname, directory, running, updated }) => ({
    id,
    label: title,
    description: `${running ? "running" : timeAgo(updated)} · ${hostname}:${directory}`,
  }));
  const chosen = await app.dialogs.pick("Open a chat", entries);
  return chosen && app.show(await app.locator.open(chosen.id));
}

/** Starts a chat in the same place as this one, with the same targets and settings. `text` is its first message. */
async function startAnother(app: CommandContext, text: string): Promise<undefined> {
  const { machine, local } = app.chat.route;
  const { directory = local ? process.cwd() : undefined, targets } = app.chat.transcript.session ?? {};
  const settings = settingsToKeep(app.chat.transcript);
  await app.show(await app.locator.create(machine, { directory, targets, ...settings }));
  if (text) await app.send(text);
}

async function change(
  { chat, dialogs, lent }: CommandContext,
  setting: Setting,
  name: string,
): Promise<undefined> {
  const offer = await chat.describe();
  const choices = settingChoices(chat.transcript, offer, lent)[setting];
  const inUse = choices.findIndex(({ current }) => current);
  const wanted = name
    ? changeNamed(setting, name, choices)
    : (await dialogs.pick(`Choose the ${setting}`, choices, { start: Math.max(0, inUse) }))?.change;
  if (wanted) await chat.session.configure(wanted);
}

async function remote({ chat, locator }: CommandContext, title: string): Promise<string> {
  await chat.share(title !== "off");
  if (title === "off") return "No longer shared.";
  if (title) await chat.session.rename(title);
  return `Shared until you leave: ${locator.pageOf(chat.route.session)}`;
}

function required(argument: string, example: string): string {
  if (argument) return argument;
  throw new FarhandError("invalid", `This command needs more, as in "${example}".`);
}
