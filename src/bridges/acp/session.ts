import type { ContentBlock, StopReason } from "@agentclientprotocol/sdk";
import { FarhandError, isKind, messageOf } from "../../base/errors.ts";
import { type CardDecision, type CardGroup, CardQueue, namesOf } from "../../client/cards.ts";
import { Follower, type SessionView } from "../../client/follower.ts";
import { type PasswordUnlocker, withUnlock } from "../../client/passwords.ts";
import { ClientSession, type SessionLocator, type SessionRoute } from "../../client/session.ts";
import { cardHeading, whereToAnswer } from "../../present/cards.ts";
import { changeNamed, type Offer, type Setting, settingChoices } from "../../present/settings.ts";
import { isBeyondCaller } from "../../protocol/cards.ts";
import type { LentModels } from "../../protocol/http.ts";
import { nameOf } from "../../protocol/records.ts";
import { EMPTY_TRANSCRIPT, type Transcript } from "../../protocol/transcript.ts";
import { requestAnswer } from "./cards.ts";
import { type Editor, settingsOf } from "./editor.ts";
import { PromptTurn, toMessage } from "./prompt.ts";
import { toolCallIdOfCard } from "./tool-calls.ts";
import { UpdateTranslator } from "./update-translator.ts";

interface EditorSessionParts {
  editor: Editor;
  route: SessionRoute;
  locator: SessionLocator;
  unlocker: PasswordUnlocker;
  offer: Offer;
  lent?: LentModels;
}

/** A session that an editor has open. It is a client like any other, so it also shows what is done elsewhere. */
export class EditorSession {
  private readonly follower: Follower;
  private readonly session: ClientSession;
  private readonly cards: CardQueue;
  private readonly prompts = new Map<string, PromptTurn>();
  private readonly waiters = new Set<(view: SessionView) => void>();
  private readonly closing = new AbortController();
  /** What the editor knows. Absent: it has not yet been told that the session is open. */
  private shown?: { transcript: Transcript; settings: string; state: SessionView["state"] };

  constructor(private readonly parts: EditorSessionParts) {
    const { editor, route, locator, offer } = parts;
    const isOwn = (id: string) => this.prompts.has(id);
    const translator = new UpdateTranslator(editor, isOwn, route.local ? offer.directory : undefined);
    this.session = new ClientSession(route);
    this.cards = new CardQueue({
      own: route,
      hub: () => locator.hub(),
      ask: (group, withdrawn) => this.askCard(group, withdrawn),
      // An editor may answer by itself, so asking it again could loop.
      onFailure(error) {
        editor.remark(
          `${messageOf(error)} The card still waits: answer in the web app, or with "farhand approvals".`,
        );
        return false;
      },
    });
    this.follower = new Follower(route.connection, route.session, {
      onEvent: (event) => {
        translator.translate(event);
        for (const prompt of this.prompts.values()) prompt.hear(event);
      },
      onView: (view) => this.show(view),
    });
  }

  /** Resolves once the whole history has been sent to the editor. */
  async load() {
    await this.caughtUp(0);
    const settings = this.settings();
    // An editor takes no news of a new session before the answer that names it.
    setImmediate(() => {
      this.shown = { transcript: EMPTY_TRANSCRIPT, settings: JSON.stringify(settings), state: "live" };
      this.show(this.follower.view);
      void this.showCommands();
    });
    return settings;
  }

  async prompt(blocks: readonly ContentBlock[]): Promise<StopReason> {
    const message = toMessage(blocks, this.parts.route.local);
    const turn = new PromptTurn(this.session, this.closing.signal);
    this.prompts.set(turn.id, turn);
    return turn.run(message, (send) => this.withUnlock(send)).finally(() => this.prompts.delete(turn.id));
  }

  /** Stops the editor's own prompts or, with none, the turn that it is being shown. */
  async cancel(): Promise<void> {
    const turn = this.follower.view.transcript.turn?.id;
    if (this.prompts.size > 0 || turn === undefined) return this.cancelOwn();
    await this.session.cancelWhenReachable(turn, this.closing.signal);
  }

  async cancelOwn(): Promise<void> {
    const { editor, route } = this.parts;
    const stopping = [...this.prompts.values()].map(async (prompt) => {
      if (await prompt.cancel()) return;
      const message = `${nameOf(route.machine)} has not yet confirmed that it has stopped.`;
      editor.remark(message);
      prompt.fail(new FarhandError("lost", message));
    });
    await Promise.all(stopping);
  }

  async configure(setting: Setting, value: string) {
    const { editor } = this.parts;
    const change = changeNamed(setting, value, this.choices()[setting]);
    const seq = await this.withUnlock(() => this.session.configure(change));
    const { mode, lowered } = await this.caughtUp(seq);
    if (setting === "mode" && lowered) editor.remark(`The session is in ${mode} mode. ${lowered.reason}`);
    return this.settings();
  }

  /** Stops following. A turn that is running goes on. */
  close(): void {
    this.closing.abort();
    this.follower.stop();
    this.cards.close();
    const problem = new FarhandError("conflict", "The session was closed in this editor.");
    for (const check of this.waiters) check({ ...this.follower.view, state: "failed", problem });
    for (const prompt of this.prompts.values()) prompt.fail(problem);
  }

  private async askCard(group: CardGroup, signal: AbortSignal): Promise<CardDecision | undefined> {
    const { editor, route, unlocker, offer } = this.parts;
    const [{ card, session }] = group;
    if (card.kind === "password") return { answer: await unlocker.answerFor(card.machine) };
    const names = namesOf(group);
    if (card.kind === "sudo") {
      // An editor has no masked field, and may keep what is typed into it.
      editor.remark(`${cardHeading(card, names)} ${whereToAnswer(card)}`);
      return undefined;
    }
    const answer = await requestAnswer(editor, {
      card,
      toolCallId: toolCallIdOfCard(this.follower.view.transcript, card.id),
      names,
      approver: session === route.session ? offer.approver : !isBeyondCaller(card),
      signal,
    });
    return answer && { answer };
  }

  private choices() {
    return settingChoices(this.follower.view.transcript, this.parts.offer, this.parts.lent);
  }

  private settings() {
    return settingsOf(this.choices());
  }

  private withUnlock<T>(work: () => Promise<T>): Promise<T> {
    return withUnlock(this.parts.route.machine, this.parts.unlocker, work);
  }

  private caughtUp(seq: number): Promise<Transcript> {
    return new Promise((resolve, reject) => {
      const check = ({ transcript, state, problem }: SessionView) => {
        const reached = state === "live" && transcript.seq >= seq;
        if (reached) resolve(transcript);
        else if (problem) reject(problem);
        if (reached || problem) this.waiters.delete(check);
      };
      this.waiters.add(check);
      if (this.follower.view.state === "live") check(this.follower.view);
    });
  }

  /** A machine forgets its password after a day. The follower goes on by itself once that has been given again. */
  private async recover(problem: unknown): Promise<void> {
    try {
      if (!isKind(problem, "password_required")) throw problem;
      await this.parts.unlocker.unlock(this.parts.route.machine);
    } catch (error) {
      for (const prompt of this.prompts.values()) prompt.fail(error);
    }
  }

  private show(view: SessionView): void {
    const { transcript, state, problem } = view;
    const { editor, route } = this.parts;
    for (const check of this.waiters) check(view);
    if (state === "failed") void this.recover(problem);
    const before = this.shown;
    if (!before || this.closing.signal.aborted) return;

    if (state === "offline" && before.state === "live" && transcript.turn)
      editor.remark(`${nameOf(route.machine)} is out of reach. The turn goes on here when it is back.`);
    const { title, context, items } = transcript;
    if (title !== before.transcript.title) editor.show({ sessionUpdate: "session_info_update", title });
    if (context && context !== before.transcript.context)
      editor.show({ sessionUpdate: "usage_update", ...context });
    // Most views differ only by a piece of text.
    const changed = items !== before.transcript.items;
    const settings = changed ? this.showSettings(before.settings) : before.settings;
    this.shown = { transcript, state, settings };
    if (changed) this.cards.follow(route, transcript);
  }

  private showSettings(shown: string): string {
    const settings = this.settings();
    const now = JSON.stringify(settings);
    if (now === shown) return now;
    const { editor } = this.parts;
    editor.show({ sessionUpdate: "current_mode_update", currentModeId: settings.modes.currentModeId });
    editor.show({ sessionUpdate: "config_option_update", configOptions: settings.configOptions });
    return now;
  }

  private async showCommands(): Promise<void> {
    const { connection, session, machine } = this.parts.route;
    // Without the menu, a command that is typed out still works.
    const commands = await connection.call("commands.list", { machine: machine.id, session }).catch(() => []);
    this.parts.editor.show({
      sessionUpdate: "available_commands_update",
      availableCommands: commands.map(({ hint, ...command }) => ({
        ...command,
        input: hint ? { hint } : null,
      })),
    });
  }
}
