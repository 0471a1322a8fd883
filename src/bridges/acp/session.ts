import type { ContentBlock, StopReason } from "@agentclientprotocol/sdk";
import { FarhandError, isKind } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { deliver, retryUntilDone } from "../../client/deliver.ts";
import { Follower, type SessionView } from "../../client/follower.ts";
import { unlocking } from "../../fleet/run-on-machine.ts";
import { choicesFor, type Offer, type Setting, switchNamed } from "../../present/choices.ts";
import type { LentModels } from "../../protocol/http.ts";
import { EMPTY_TRANSCRIPT, type Transcript } from "../../protocol/transcript.ts";
import type { Doorkeeper } from "../unattended.ts";
import { CardDesk } from "./card-desk.ts";
import type { Editor } from "./editor.ts";
import { Narrator } from "./narrator.ts";
import { promptOf } from "./prompt-content.ts";
import { PromptTurn } from "./prompt-turn.ts";
import type { Route, SessionLocator } from "./reach.ts";
import { settingsOf } from "./settings.ts";

export interface SessionParts {
  editor: Editor;
  route: Route;
  reach: SessionLocator;
  doorkeeper: Doorkeeper;
  offer: Offer;
  lent?: LentModels;
}

/** A session that an editor has open. It is a window like any other, so it also shows what is done elsewhere. */
export class EditorSession {
  private readonly follower: Follower;
  private readonly desk: CardDesk;
  private readonly prompts = new Map<string, PromptTurn>();
  private readonly waiters = new Set<(view: SessionView) => void>();
  private readonly closing = new AbortController();
  /** What the editor knows. Absent: it has not yet been told that the session is open. */
  private shown?: { transcript: Transcript; settings: string; state: SessionView["state"] };

  constructor(private readonly parts: SessionParts) {
    const { editor, route, reach, doorkeeper, offer } = parts;
    const isOwn = (id: string) => this.prompts.has(id);
    const narrator = new Narrator(editor, { isOwn, directory: route.local ? offer.directory : undefined });
    this.desk = new CardDesk(editor, route, { hub: () => reach.hub(), doorkeeper, approver: offer.approver });
    this.follower = new Follower(route.connection, route.session, {
      onEvent: (event) => {
        narrator.tell(event);
        for (const prompt of this.prompts.values()) prompt.hear(event);
      },
      onView: (view) => this.show(view),
    });
  }

  /** Resolves once the whole history has been told. */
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
    const message = promptOf(blocks, this.parts.route.local);
    const turn = new PromptTurn(this.parts.route, this.closing.signal);
    this.prompts.set(turn.id, turn);
    return turn.run(message, (send) => this.unlocking(send)).finally(() => this.prompts.delete(turn.id));
  }

  /** Stops the editor's own prompts or, with none, the turn that it is being shown. */
  async cancel(): Promise<void> {
    const { connection, session } = this.parts.route;
    const turn = this.follower.view.transcript.turn?.id;
    if (this.prompts.size > 0 || turn === undefined) return this.cancelOwn();
    await retryUntilDone(() => connection.call("session.cancel", { session, turn }), this.closing.signal);
  }

  async cancelOwn(): Promise<void> {
    const { editor, route } = this.parts;
    const stopping = [...this.prompts.values()].map(async (prompt) => {
      if (await prompt.cancel()) return;
      const unconfirmed = new FarhandError(
        "lost",
        `${route.machine.hostname} has not yet confirmed that it has stopped.`,
      );
      editor.remark(unconfirmed.message);
      prompt.fail(unconfirmed);
    });
    await Promise.all(stopping);
  }

  async configure(setting: Setting, value: string) {
    const { editor, route } = this.parts;
    const change = {
      session: route.session,
      id: randomId(),
      ...switchNamed(setting, value, this.choices()[setting]),
    };
    const { seq } = await this.unlocking(() => deliver(route.connection, "session.configure", change));
    const { mode, lowered } = await this.caughtUp(seq);
    if (setting === "mode" && lowered) editor.remark(`The session is in ${mode} mode. ${lowered.reason}`);
    return this.settings();
  }

  /** Stops following. A turn that is running goes on. */
  close(): void {
    this.closing.abort();
    this.follower.stop();
    this.desk.close();
    const problem = new FarhandError("conflict", "The session was closed in this editor.");
    for (const check of this.waiters) check({ ...this.follower.view, state: "failed", problem });
    for (const prompt of this.prompts.values()) prompt.fail(problem);
  }

  private choices() {
    return choicesFor(this.follower.view.transcript, this.parts.offer, this.parts.lent);
  }

  private settings() {
    return settingsOf(this.choices());
  }

  private unlocking<T>(work: () => Promise<T>): Promise<T> {
    return unlocking(this.parts.route.machine, this.parts.doorkeeper, work);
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
      await this.parts.doorkeeper.unlock(this.parts.route.machine);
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
      editor.remark(`${route.machine.hostname} is out of reach. The turn goes on here when it is back.`);
    const { title, context, items } = transcript;
    if (title !== before.transcript.title) editor.show({ sessionUpdate: "session_info_update", title });
    if (context && context !== before.transcript.context)
      editor.show({ sessionUpdate: "usage_update", ...context });
    // Most views differ only by a piece of text.
    const changed = items !== before.transcript.items;
    this.shown = {
      transcript,
      state,
      settings: changed ? this.showSettings(before.settings) : before.settings,
    };
    if (changed) this.desk.follow(transcript);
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
