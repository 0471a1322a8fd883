import {
  type Component,
  matchesKey,
  ProcessTerminal,
  TUI,
  truncateToWidth,
  visibleWidth,
} from "@mariozechner/pi-tui";
import { deferred } from "../base/async.ts";
import { isKind, messageOf } from "../base/errors.ts";
import type { CardQueue } from "../client/cards.ts";
import { suggest } from "../client/completion.ts";
import { onMachine, stopAll, type Written, withdraw } from "../client/hand-back.ts";
import type { LocalAttachment, SessionLocator, SessionRoute } from "../client/session.ts";
import { extendHistory, readHistory } from "../config/prompt-history.ts";
import { plainText } from "../present/text.ts";
import type { LentModels } from "../protocol/http.ts";
import { slashCommand } from "../protocol/messages.ts";
import { CardDialogs } from "./cards.ts";
import { Chat } from "./chat.ts";
import { type CommandContext, commandNamed, nextMode, resume, TERMINAL_COMMANDS } from "./commands.ts";
import { Composer } from "./composer.ts";
import { Dialogs } from "./dialogs.ts";
import { accent, bad, bold, dim, wrap } from "./lines.ts";
import { activityLines, footerLines, SPIN_MS } from "./status.ts";
import { TranscriptView } from "./transcript-view.ts";

/** How long a new card ignores keys, so that one meant for something else can't answer it. */
const IGNORE_KEYS_MS = 350;

interface TerminalChatOptions {
  route: SessionRoute;
  files: LocalAttachment[];
  historyFile: string;
  /** Begin with the list of chats. */
  pick?: boolean;
}

/** The screen: a transcript, what is under way, a dialog, the composer and the footer. It decides who gets each key. */
export class TerminalChat implements Component, CommandContext {
  private readonly tui = new TUI(new ProcessTerminal());
  private readonly transcriptView = new TranscriptView();
  private readonly left = deferred();
  private readonly composer: Composer;
  private readonly cardDialogs: CardDialogs;
  private cards: CardQueue;
  private note?: { text: string; failed?: boolean };
  private expanded = false;
  /** The composer keeps the keys although a card is up. */
  private typing = false;
  private ignoreKeysUntil = 0;
  private unlockAsked?: Chat;
  /** Aborted by Esc, to hold back the messages that have not left yet. */
  private sending = new AbortController();

  readonly dialogs = new Dialogs(this.tui, () => this.focusCard(this.composer.isEmpty));
  readonly files: LocalAttachment[];
  chat: Chat;
  lent?: LentModels;

  constructor(
    readonly locator: SessionLocator,
    private readonly start: TerminalChatOptions,
  ) {
    this.files = start.files;
    this.cardDialogs = new CardDialogs(this.dialogs, locator, (error) => this.fail(error));
    this.composer = new Composer(this.tui, this.history(), {
      suggest: (draft) => {
        const { connection, machine, session } = this.chat.route;
        return suggest(connection, { machine: machine.id, session }, TERMINAL_COMMANDS, draft);
      },
      onSend: (text) => this.attempt(() => this.submit(text)),
    });
    this.chat = new Chat(start.route, () => this.update());
    this.cards = this.cardDialogs.queueFor(this.chat);
  }

  /** Resolves, with the chat that was showing, when the person leaves. */
  async run(stopped: Promise<void>): Promise<Chat> {
    const { tui } = this;
    tui.addChild(this);
    tui.setFocus(this);
    tui.start();
    // A crash must not leave the terminal raw.
    const restore = () => tui.stop();
    process.once("exit", restore);
    const spinner = setInterval(() => this.chat.transcript.turn && tui.requestRender(), SPIN_MS);
    this.attempt(async () => {
      this.lent = await this.locator.lentModels();
    });
    if (this.start.pick) this.attempt(() => resume(this));
    await Promise.race([this.left.promise, stopped]);
    clearInterval(spinner);
    await tui.terminal.drainInput();
    process.off("exit", restore);
    restore();
    await this.chat.close();
    this.cards.close();
    return this.chat;
  }

  leave(): void {
    this.left.resolve();
  }

  async show(route: SessionRoute): Promise<undefined> {
    const earlier = this.chat;
    this.chat = new Chat(route, () => this.update());
    this.cards.close();
    this.cards = this.cardDialogs.queueFor(this.chat);
    this.update();
    await earlier.close();
  }

  render(width: number): string[] {
    const { chat, note, expanded } = this;
    const dialog = this.dialogs.current;
    const activity = [
      ...activityLines(chat, this.files, width),
      ...(note ? wrap(plainText(note.text), width).map(note.failed ? bad : String) : []),
    ];
    const lines = [
      `${bold("Farhand")} ${dim("· @ for files, / for commands, /help for keys")}`,
      ...this.transcriptView.render(chat.transcript, { width, expanded }),
      "",
      ...(dialog ? [accent("─".repeat(width)), ...dialog.render(width, this.cardListens)] : []),
      ...activity,
      ...(this.composing ? this.composer.render(width, true) : [accent("─".repeat(width))]),
      ...footerLines(chat, this.lent, width),
    ];
    // The renderer throws on a line that is too wide. Only lines that can be on screen are worth measuring each time.
    const onScreen = lines.length - 2 * this.tui.terminal.rows;
    return lines.map((line, at) =>
      at >= onScreen && visibleWidth(line) > width ? truncateToWidth(line, width, "…") : line,
    );
  }

  invalidate(): void {}

  handleInput(key: string): void {
    const { composer, chat } = this;
    const dialog = this.dialogs.current;
    if (matchesKey(key, "ctrl+c") || (matchesKey(key, "ctrl+d") && composer.isEmpty)) {
      if (composer.isEmpty) this.leave();
      composer.setText("");
    } else if (matchesKey(key, "ctrl+o")) this.expanded = !this.expanded;
    else if (dialog && !dialog.unasked) dialog.handle(key);
    else if (matchesKey(key, "escape")) {
      const { turn } = chat.transcript;
      if (!composer.closeMenu() && turn) this.attempt(() => this.stop(turn.id));
    } else if (matchesKey(key, "shift+tab")) this.attempt(() => nextMode(this));
    else if (matchesKey(key, "alt+up")) this.attempt(() => this.withdraw());
    else if (dialog && matchesKey(key, "tab")) this.focusCard(this.typing);
    else if (!this.cardListens || !dialog?.handle(key)) {
      composer.handle(key);
      if (dialog && this.typing === composer.isEmpty) this.focusCard(composer.isEmpty);
    }
  }

  private get composing(): boolean {
    const dialog = this.dialogs.current;
    return !dialog || (dialog.unasked === true && this.typing);
  }

  private get cardListens(): boolean {
    return !this.composing && (!!this.dialogs.current?.secret || performance.now() >= this.ignoreKeysUntil);
  }

  private focusCard(focused: boolean): void {
    this.typing = !focused;
    this.ignoreKeysUntil = performance.now() + IGNORE_KEYS_MS;
    this.tui.requestRender();
  }

  private update(): void {
    const { chat } = this;
    this.cards.follow(chat.route, chat.transcript);
    if (isKind(chat.view.problem, "password_required") && this.unlockAsked !== chat) {
      this.unlockAsked = chat;
      this.attempt(async () => void (await this.cardDialogs.unlock(chat.route.machine)));
    }
    this.tui.requestRender();
  }

  private async submit(text: string): Promise<string | undefined> {
    if (text.trim() === "" && this.files.length === 0) return undefined;
    this.note = undefined;
    const typed = slashCommand(text);
    const command = typed && commandNamed(typed.name);
    if (text) this.remember(text);
    if (command) return command(this, typed.argument);
    return this.send(text);
  }

  async send(text: string): Promise<undefined> {
    const files = this.files.splice(0);
    let seq: number | undefined;
    try {
      seq = await this.chat.session.send({ text, files, typed: true, join: true }, this.sending.signal);
    } finally {
      if (seq === undefined) {
        // If something new is being typed, the message is still one press of Up away.
        if (this.composer.isEmpty) this.composer.setText(text);
        this.files.unshift(...files);
      }
    }
  }

  /** A damaged history is named and left as it is, and the chat opens without it. */
  private history(): string[] {
    try {
      return readHistory(this.start.historyFile);
    } catch (error) {
      this.note = { text: messageOf(error), failed: true };
      return [];
    }
  }

  keep(text: string): void {
    this.composer.restore([text]);
  }

  private remember(text: string): void {
    try {
      extendHistory(this.start.historyFile, this.chat.route.session, text);
    } catch {
      // On a full disk the message matters more than its place in the history.
    }
  }

  private async stop(turn: string): Promise<undefined> {
    const { route, session, transcript } = this.chat;
    this.sending.abort();
    this.sending = new AbortController();
    const onTheirWay = [...session.unconfirmed].map(([id, text]) => ({ id, text }));
    this.takeBack(await stopAll(route.connection, route.session, turn, [...transcript.queue, ...onTheirWay]));
  }

  private async withdraw(): Promise<undefined> {
    const { route, transcript } = this.chat;
    const last = transcript.queue.at(-1);
    if (last) this.takeBack(await withdraw(route.connection, route.session, last));
  }

  private takeBack(messages: Written[]): void {
    this.composer.restore(messages.map(({ text }) => plainText(text)));
    this.files.unshift(...messages.flatMap(({ attachments = [] }) => attachments.map(onMachine)));
  }

  /** Whatever the work has to say, or how it failed, shows above the composer until the next message. */
  private attempt(work: () => Promise<string | undefined>): void {
    work().then(
      (text) => {
        if (text) this.note = { text };
        this.tui.requestRender();
      },
      (error) => this.fail(error),
    );
  }

  private fail(error: unknown): void {
    this.note = { text: messageOf(error), failed: true };
    this.tui.requestRender();
  }
}
