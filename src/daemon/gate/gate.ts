import { isDeepStrictEqual } from "node:util";
import { clipTo } from "../../agent/clip.ts";
import type { Preview, ToolContext } from "../../agent/tool.ts";
import type { Admitted, CheckedCall, Gate } from "../../agent/tool-calls.ts";
import { FarhandError, parse } from "../../base/errors.ts";
import type { Person } from "../../base/ids.ts";
import { effectiveMode } from "../../policy/limits.ts";
import type { Situation } from "../../policy/types.ts";
import type { CardEnd } from "../../protocol/cards.ts";
import type { Effect } from "../../protocol/effects.ts";
import { valueBehind } from "../../secrets/restore.ts";
import { askedBy } from "../audit/entries.ts";
import type { AuditLog } from "../audit/log.ts";
import type { Leases } from "../leases.ts";
import {
  describeRefusal,
  mayReadTarget,
  type Request,
  requestFor,
  settles,
  standingAnswer,
  withChange,
} from "./approvals.ts";
import { type Judgement, judge } from "./judge.ts";
import { locateEffect, locatePath } from "./policy.ts";
import { askForSecrets, withSecrets } from "./secrets.ts";
import { contextFor, type TurnScope } from "./tool-context.ts";

/** Who the turn is acting for, and where and how, at this moment. */
export type Standing = () => Situation & { person: Person; via?: string };

const ROOM_FOR_DIFF = { bytes: 20_000, lines: 400 };

type Judged = Judgement & {
  person: Person;
  /** The masks of the secrets that the call puts somewhere new, and its input with their values. */
  secrets: string[];
  realInput: unknown;
  /** The change that it would make to a file, or why it would fail. */
  preview?: Preview | Error;
};

/** The one way from a tool call to the machine: judge it, ask if need be, record it, and hand over what was judged. */
export class TurnGate implements Gate {
  constructor(
    private readonly scope: TurnScope,
    private readonly standing: Standing,
    private readonly audit: AuditLog,
    private readonly leases: Leases,
  ) {}

  locate(path: string): string {
    return locatePath("read", path, this.scope.session.row.directory).path;
  }

  admit(call: CheckedCall, earlier?: Promise<unknown>): Promise<Admitted> {
    const { person, approver } = this.standing();
    return this.pass(call, earlier, call.typed ? { outcome: "allowed", by: person, approver } : undefined);
  }

  /** `given` is an answer that the call already has: it was typed, edited on a card, or approved. */
  private async pass(
    call: CheckedCall,
    earlier: Promise<unknown> | undefined,
    given?: CardEnd,
  ): Promise<Admitted> {
    const judged = await this.judge(call);
    const request = requestFor(call, judged, judged.person);
    const asks = judged.decision.decision === "ask";
    if (!asks && this.isAlwaysLetOut(judged, request)) return this.pass(unconfined(call), earlier, given);
    if (sparesSecondCard(call, judged)) return this.pass(unconfined(call), earlier, given);
    const consent =
      given && settles(given, request)
        ? given
        : asks && !(request.access === "write" && judged.secrets.length > 0)
          ? this.standingAnswer(request)
          : undefined;
    if (asks && !consent) return this.ask(call, judged, earlier);
    if (!earlier) return this.release(call, judged, consent);
    await earlier;
    return this.pass(call, undefined, given);
  }

  /** A command that has an "always" to leave the sandbox is not tried inside it first. */
  private isAlwaysLetOut({ decision: { run }, situation, policy }: Judged, request: Request): boolean {
    if (
      !run ||
      run.confinement === "none" ||
      effectiveMode(situation.mode, situation.role, policy) === "plan"
    )
      return false;
    const runs = { approved: "none", otherwise: "none" } as const;
    return this.standingAnswer({ ...request, runs, for_approver: true }) !== undefined;
  }

  /** The log has its cards masked. An "always" for a file is not one for the secrets that a later change brings to it. */
  private standingAnswer(request: Request): CardEnd | undefined {
    const { session, machine } = this.scope;
    const history = session.log
      .history()
      .filter(({ machineOnly }) => !this.leases.hasEnded(machineOnly?.lease));
    return standingAnswer(history, machine.masker.maskAll(request));
  }

  private async ask(
    call: CheckedCall,
    judged: Judged,
    earlier: Promise<unknown> | undefined,
  ): Promise<Admitted> {
    const { machine, session, signal } = this.scope;
    const readable = mayReadTarget(judged);
    const shown = judged.preview;
    if (shown instanceof Error && readable) {
      // An earlier command may be about to make the file. If not, the person is spared a useless card.
      if (!earlier) {
        this.record(call, judged, { decision: "deny", reason: shown.message });
        throw shown;
      }
      await earlier;
      return this.pass(call, undefined);
    }
    const preview = shown instanceof Error ? undefined : shown;
    const request = withChange(
      requestFor(call, judged, judged.person),
      preview,
      call.input,
      readable || judged.situation.approver,
    );
    const timeout = machine.config().remote.approval_timeout;
    this.record(call, judged, { decision: "ask" });
    const answer = await session.cards.raise({ ...request, timeout }, signal);
    if (answer.outcome !== "allowed" || answer.command !== undefined)
      this.record(call, judged, { decision: "deny", answer });
    signal.throwIfAborted();
    if (answer.outcome !== "allowed")
      throw new FarhandError("denied", describeRefusal(answer, request, timeout));
    if (answer.command !== undefined)
      return this.passEdited(call, answer.command, earlier, answer, request.runs?.approved === "none");

    // The card may have waited for minutes. The approval covers what it showed, under the policy as it is now.
    await earlier;
    const now = await this.judge(call);
    const current = now.preview;
    const sameFile = (current instanceof Error ? undefined : current?.fingerprint) === preview?.fingerprint;
    if (!sameFile || !isDeepStrictEqual(now.call.accesses, judged.call.accesses)) {
      this.record(call, now, {
        decision: "deny",
        answer,
        reason: "The file changed while the approval waited.",
      });
      throw new FarhandError(
        "conflict",
        "The file changed while the approval waited, so nothing was done. Read it again.",
      );
    }
    const renewed = requestFor(call, now, now.person);
    const widened = now.decision.run?.approved === "none" && request.runs?.approved !== "none";
    if (now.decision.decision === "ask" && (!settles(answer, renewed) || widened))
      return this.ask(call, now, undefined);
    return this.release(call, now, widened ? undefined : answer);
  }

  /** The original never runs. The new text is judged afresh, as if whoever edited it had typed it. */
  private async passEdited(
    call: CheckedCall,
    command: string,
    earlier: Promise<unknown> | undefined,
    answer: CardEnd,
    leavesSandbox: boolean,
  ) {
    const input = parse(call.tool.input, { ...Object(call.input), command }, "The edited command");
    const preface = `[${answer.by?.name} changed the command to: ${command.slice(0, 500)}]\n`;
    const edited = unconfined({ ...call, input, effects: call.tool.effects(input) }, leavesSandbox);
    const admitted = await this.pass(edited, earlier, { ...answer, command: undefined }).catch((error) => {
      throw error instanceof FarhandError ? new FarhandError(error.kind, preface + error.message) : error;
    });
    return { preface, ...admitted };
  }

  private release(call: CheckedCall, judged: Judged, consent: CardEnd | undefined): Admitted {
    this.scope.signal.throwIfAborted();
    const context = this.contextFor(call, judged, consent);
    this.record(call, judged, {
      decision: "allow",
      answer: consent,
      confinement: context.launch?.confinement,
    });
    const { masker } = context;
    for (const mask of judged.secrets) masker.release(valueBehind(mask, masker));
    const shown = mayReadTarget(judged) ? judged.preview : undefined;
    const diff =
      shown && !(shown instanceof Error) ? clipTo(masker.mask(shown.diff), ROOM_FOR_DIFF) : undefined;
    return { context, input: call.input, realInput: judged.realInput, diff };
  }

  /** Throws `denied` if that is the decision. */
  private async judge(call: CheckedCall): Promise<Judged> {
    const { person, ...situation } = this.standing();
    const { masker, policy } = this.scope.machine;
    const askedWith = (effects: Effect[]) => ({
      tool: call.tool.name,
      accesses: effects.map((effect) => locateEffect(effect, situation.directory)),
      typed: call.typed,
    });
    // The policy judges the real values. Cards and the audit log get the call as it was written.
    const real = withSecrets(call, masker);
    const found = await judge(askedWith(real.effects), situation, policy());
    const written = real.masks.length > 0 ? askedWith(call.effects) : found.call;
    const preview = found.decision.decision === "deny" ? undefined : this.preview(call, found);
    const secrets = preview && !(preview instanceof Error) ? preview.moves : real.masks;
    const decision = askForSecrets(found.decision, secrets, masker);
    const judged = { ...found, call: written, decision, person, secrets, realInput: real.input, preview };
    if (judged.decision.decision !== "deny") return judged;
    this.record(call, judged, { decision: "deny" });
    throw new FarhandError("denied", judged.decision.reason);
  }

  private contextFor(call: CheckedCall, judged: Judgement, consent?: CardEnd): ToolContext {
    const permit: ToolContext["permit"] = async (effect) => {
      await this.pass({ ...call, effects: [effect] }, undefined);
    };
    return { ...contextFor(call.id, judged, this.scope, consent), permit };
  }

  private preview(call: CheckedCall, judged: Judgement): Preview | Error | undefined {
    try {
      return call.tool.preview?.(call.input, this.contextFor(call, judged));
    } catch (error) {
      return error instanceof Error ? error : new Error(String(error));
    }
  }

  private record(call: CheckedCall, judged: Judged, result: Result): void {
    const { answer, decision, confinement, reason = judged.decision.reason } = result;
    const { command, path, target } = requestFor(call, judged, judged.person);
    this.audit.append({
      ...askedBy(judged.person, judged.situation.role, this.scope.session.row.id),
      tool: call.tool.name,
      command,
      path,
      target,
      via: this.standing().via,
      decision,
      source: judged.decision.source,
      reason,
      answer: answer && (call.typed && answer.by?.id === judged.person.id ? "typed" : wordFor(answer)),
      answered_by: answer?.by?.name,
      confinement,
    });
  }
}

interface Result {
  decision: "allow" | "ask" | "deny";
  answer?: CardEnd;
  confinement?: string;
  reason?: string;
}

function unconfined(call: CheckedCall, unconfined = true): CheckedCall {
  return { ...call, effects: call.effects.map((effect) => ({ ...effect, unconfined })) };
}

/** A command that is given a secret nearly always needs the network, so its one card is also for leaving the sandbox. */
function sparesSecondCard(
  { effects }: CheckedCall,
  { secrets, decision: { run }, situation, policy }: Judged,
): boolean {
  const mode = effectiveMode(situation.mode, situation.role, policy);
  const isAsked = effects.some((effect) => effect.kind === "command" && effect.unconfined);
  return (
    secrets.length > 0 &&
    run !== undefined &&
    run.approved !== "none" &&
    !isAsked &&
    mode !== "plan" &&
    mode !== "auto"
  );
}

function wordFor({ outcome, always, command }: CardEnd): string {
  return command !== undefined ? "edited" : always ? "always" : outcome;
}
