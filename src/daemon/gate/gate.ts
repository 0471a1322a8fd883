import { isDeepStrictEqual } from "node:util";
import { clipTo } from "../../agent/clip.ts";
import type { Preview, ToolContext } from "../../agent/tool.ts";
import type { Admitted, CheckedCall, Gate } from "../../agent/tool-calls.ts";
import { FarhandError, parse } from "../../base/errors.ts";
import type { Person } from "../../base/ids.ts";
import { decide } from "../../policy/decide/decide.ts";
import { effectiveMode } from "../../policy/limits.ts";
import type { PathAccess } from "../../policy/paths.ts";
import type { Call, Situation } from "../../policy/types.ts";
import { SUBMIT_ANSWER } from "../../protocol/answers.ts";
import type { CardEnd } from "../../protocol/cards.ts";
import type { Effect } from "../../protocol/policy.ts";
import { valueBehind } from "../../secrets/masker.ts";
import { askedBy } from "../audit/entries.ts";
import type { AuditLog } from "../audit/log.ts";
import type { Leases } from "../auth/leases.ts";
import { type Principal, situationOf } from "../auth/principal.ts";
import { type ApprovalRequest, settles, standingAnswer } from "../cards/answers.ts";
import { type Judgement, judgeAfresh, locateEffect, locatePath } from "./judge.ts";
import { askForSecrets, withSecrets } from "./secrets.ts";
import { contextFor, type TurnScope } from "./tool-context.ts";

const ROOM_FOR_DIFF = { bytes: 20_000, lines: 400 };

/** `audited` is the number of its first entry in the audit log, which its later entries name. Absent: it has none yet. */
type GatedCall = CheckedCall & { audited?: number };

/** A tool call with all that the gate has found out about it. */
interface Judged extends Judgement {
  toolCall: GatedCall;
  principal: Principal;
  /** What a card for it would ask. */
  request: ApprovalRequest;
  /** The masks of the secrets that it puts somewhere new. */
  secrets: string[];
  /** Its input, with the values of those masks. */
  realInput: unknown;
  /** The change that it would make to a file. */
  preview?: Preview;
  /** Why that change would fail. */
  failure?: Error;
}

interface Outcome {
  decision: "allow" | "ask" | "deny";
  answer?: CardEnd;
  confinement?: string;
  reason?: string;
}

/** The calls that must finish before this one runs. */
type Earlier = Promise<unknown> | undefined;

/** The one way from a tool call to the machine: judge it, ask if need be, record it, and hand over what was judged. */
export class TurnGate implements Gate {
  /** By the id of each command that has started, the number of its first entry. */
  private readonly started = new Map<string, number>();

  constructor(
    private readonly scope: TurnScope,
    private readonly audit: AuditLog,
    private readonly leases: Leases,
  ) {}

  locate(path: string): string {
    return locatePath("read", path, this.scope.session.row.directory).path;
  }

  admit(call: CheckedCall, earlier?: Earlier): Promise<Admitted> {
    const { person, approver } = this.scope.principal();
    // A command that its sandbox has stopped comes back as the same call.
    const isBack = call.effects.some((effect) => effect.kind === "command" && effect.attempt);
    const gated = { ...call, audited: isBack ? this.started.get(call.id) : undefined };
    return this.pass(gated, earlier, call.typed ? { outcome: "allowed", by: person, approver } : undefined);
  }

  /** `given` is an answer that the call already has, because it was typed or was edited on a card. */
  private async pass(call: GatedCall, earlier?: Earlier, given?: CardEnd): Promise<Admitted> {
    const judged = await this.judge(call);
    if (this.skipsSandbox(judged)) return this.pass(withUnconfined(call, true), earlier, given);
    const asks = judged.decision.decision === "ask";
    let consent = given && settles(given, judged.request) ? given : undefined;
    // An "always" for a file does not cover the secrets that a later change brings to it.
    const bringsSecrets = judged.request.access === "write" && judged.secrets.length > 0;
    if (asks && !bringsSecrets) consent ??= this.standingAnswer(judged.request);
    if (asks && !consent) return this.ask(judged, earlier);
    if (!earlier) return this.release(judged, consent);
    await earlier;
    return this.pass(call, undefined, given);
  }

  /** Throws `denied` if that is the decision. */
  private async judge(toolCall: GatedCall): Promise<Judged> {
    const { machine } = this.scope;
    await machine.probe();
    // The policy judges the real values. Cards and the audit log get the call as it was written.
    const real = withSecrets(toolCall, machine.masker);
    const found = await judgeAfresh(() => {
      const principal = this.scope.principal();
      const situation = situationOf(principal, this.scope.place());
      const call = policyCall(toolCall, real.effects, situation);
      return { call, situation, policy: machine.policy(), principal };
    });
    const change = found.decision.decision === "deny" ? {} : this.preview(toolCall, found);
    const secrets = change.preview?.moves ?? real.masks;
    const written = {
      ...found,
      call: real.masks.length > 0 ? policyCall(toolCall, toolCall.effects, found.situation) : found.call,
      decision: askForSecrets(found.decision, secrets, machine.masker, found.situation),
    };
    const request = requestFor(toolCall, written, found.principal.person);
    const judged = { ...written, ...change, toolCall, request, secrets, realInput: real.input };
    if (judged.decision.decision !== "deny") return judged;
    this.record(judged, { decision: "deny" });
    throw new FarhandError("denied", judged.decision.reason);
  }

  /** Whether a command should be judged as one that asks to leave the sandbox, rather than be tried inside it first. */
  private skipsSandbox({ toolCall, decision, request, secrets, situation, policy }: Judged): boolean {
    const { run } = decision;
    const mode = effectiveMode(situation.mode, situation.role, policy);
    if (!run || mode === "plan") return false;
    // A command that needs no card inside the sandbox may have an "always" to leave it.
    if (decision.decision !== "ask" && run.confinement !== "none") {
      const runs = { approved: "none", otherwise: "none" } as const;
      if (this.standingAnswer({ ...request, runs, for_approver: true })) return true;
    }
    // A command that is given a secret nearly always needs the network, so its one card is also for leaving the sandbox.
    const asksToLeave = toolCall.effects.some((effect) => effect.kind === "command" && effect.unconfined);
    return secrets.length > 0 && run.approved !== "none" && !asksToLeave && mode !== "auto";
  }

  /** An earlier "always" that covers the request, which is masked first because the log's cards are. */
  private standingAnswer(request: ApprovalRequest): CardEnd | undefined {
    const { session, machine } = this.scope;
    const history = session.log
      .history()
      .filter(({ machineOnly }) => !this.leases.hasEnded(machineOnly?.lease));
    return standingAnswer(history, machine.masker.maskAll(request));
  }

  private async ask(judged: Judged, earlier?: Earlier): Promise<Admitted> {
    const { machine, session, signal } = this.scope;
    const { toolCall, preview, failure } = judged;
    const readable = mayReadTarget(judged);
    if (failure && readable) {
      // A change that would fail gets no card, unless an earlier command turns out to make its file.
      if (earlier) return earlier.then(() => this.pass(toolCall));
      this.record(judged, { decision: "deny", reason: failure.message });
      throw failure;
    }
    // A write's card shows its diff if that may be revealed, and otherwise the call's own input.
    const reveal = readable || judged.situation.approver;
    const request = { ...judged.request };
    if (request.access === "write" && preview && reveal) request.diff = preview.diff;
    else if (request.access === "write") request.input = toolCall.input;
    const timeout = machine.config().remote.approval_timeout;
    const asked = { ...judged, toolCall: { ...toolCall, audited: this.record(judged, { decision: "ask" }) } };
    const answer = await session.cards.raise({ ...request, timeout }, signal);
    if (answer.outcome !== "allowed" || answer.command !== undefined)
      this.record(asked, { decision: "deny", answer });
    signal.throwIfAborted();
    if (answer.outcome !== "allowed")
      throw new FarhandError("denied", describeRefusal(answer, request, timeout));
    if (answer.command !== undefined) return this.passEdited(judged, answer.command, answer, earlier);
    await earlier;
    return this.passApproved(asked, answer);
  }

  /** Judges an approved call again, since its card may have waited for minutes. The approval covers only what it showed. */
  private async passApproved(shown: Judged, answer: CardEnd): Promise<Admitted> {
    const now = await this.judge(shown.toolCall);
    const sameFile = now.preview?.fingerprint === shown.preview?.fingerprint;
    if (!sameFile || !isDeepStrictEqual(now.call.accesses, shown.call.accesses)) {
      const changed = "The file changed while the approval waited";
      this.record(now, { decision: "deny", answer, reason: `${changed}.` });
      throw new FarhandError("conflict", `${changed}, so nothing was done. Read it again.`);
    }
    const widened = runsUnconfinedIfApproved(now) && !runsUnconfinedIfApproved(shown);
    if (now.decision.decision === "ask" && (!settles(answer, now.request) || widened)) return this.ask(now);
    return this.release(now, widened ? undefined : answer);
  }

  /** Judges an edited command afresh, as if whoever edited it had typed it. The original never runs. */
  private async passEdited(shown: Judged, command: string, answer: CardEnd, earlier: Earlier) {
    const { toolCall: call } = shown;
    const input = parse(call.tool.input, { ...Object(call.input), command }, "The edited command");
    const preface = `[${answer.by?.name} changed the command to: ${command.slice(0, 500)}]\n`;
    const effects = call.tool.effects(input);
    const edited = withUnconfined(
      { ...call, input, effects, audited: undefined },
      runsUnconfinedIfApproved(shown),
    );
    const admitted = await this.pass(edited, earlier, { ...answer, command: undefined }).catch((error) => {
      throw error instanceof FarhandError ? new FarhandError(error.kind, preface + error.message) : error;
    });
    return { preface, ...admitted };
  }

  private release(judged: Judged, consent: CardEnd | undefined): Admitted {
    this.scope.signal.throwIfAborted();
    const { toolCall, preview, secrets, realInput } = judged;
    const context = this.contextFor(toolCall, judged, consent);
    // A short answer is a part of the reply, and would add a row for each machine to every question's timeline.
    if (toolCall.tool.name === SUBMIT_ANSWER) return { context, input: toolCall.input, realInput };
    const { launch, origin } = context;
    const call = this.record(judged, {
      decision: "allow",
      answer: consent,
      confinement: launch?.confinement,
    });
    if (launch) this.started.set(toolCall.id, call);
    const { role, unattended } = judged.principal;
    origin.audited = { call, role, unattended };
    const { masker } = context;
    for (const mask of secrets) masker.release(valueBehind(mask, masker));
    const diff =
      preview && mayReadTarget(judged) ? clipTo(masker.mask(preview.diff), ROOM_FOR_DIFF) : undefined;
    return { context, input: toolCall.input, realInput, diff };
  }

  private contextFor(call: CheckedCall, judged: Judgement, consent?: CardEnd): ToolContext {
    const permit: ToolContext["permit"] = async (effect) => {
      await this.pass({ ...call, effects: [effect], audited: undefined });
    };
    return { ...contextFor(call.id, judged, this.scope, consent), permit };
  }

  private preview(call: CheckedCall, judged: Judgement): Pick<Judged, "preview" | "failure"> {
    try {
      return { preview: call.tool.preview?.(call.input, this.contextFor(call, judged)) };
    } catch (error) {
      return { failure: error instanceof Error ? error : new Error(String(error)) };
    }
  }

  private record(judged: Judged, { decision, answer, confinement, reason }: Outcome): number {
    const { toolCall, principal } = judged;
    const { tool, command, path, target } = judged.request;
    const typed = toolCall.typed && answer?.by?.id === principal.person.id;
    return this.audit.append({
      ...askedBy(principal, this.scope.session.row.id),
      call: toolCall.audited,
      tool,
      command,
      path,
      target,
      via: principal.via,
      decision,
      source: judged.decision.source,
      reason: reason ?? judged.decision.reason,
      answer: typed ? "typed" : answer && auditWordFor(answer),
      answered_by: answer?.by?.name,
      confinement,
    });
  }
}

function policyCall({ tool, typed }: CheckedCall, effects: Effect[], { directory }: Situation): Call {
  return { tool: tool.name, accesses: effects.map((effect) => locateEffect(effect, directory)), typed };
}

function withUnconfined(call: GatedCall, unconfined: boolean): GatedCall {
  return { ...call, effects: call.effects.map((effect) => ({ ...effect, unconfined })) };
}

function runsUnconfinedIfApproved({ decision }: Judgement): boolean {
  return decision.run?.approved === "none";
}

function auditWordFor({ outcome, always, command }: CardEnd): string {
  if (command !== undefined) return "edited";
  return always ? "always" : outcome;
}

/** What a card for this call would ask, without a write's diff. */
function requestFor(
  { id, tool, input, effects }: CheckedCall,
  { call, decision, situation }: Judgement,
  caller: Person,
): ApprovalRequest {
  const [subject] = call.accesses;
  const { reason, forApprover, run } = decision;
  return {
    kind: "approval",
    call: id,
    tool: tool.name,
    reason,
    caller,
    for_approver: forApprover,
    beyond_caller: (forApprover && !situation.approver) || undefined,
    full_rights:
      (situation.approver && (run?.confinement === "none" || subject?.kind === "mcp")) || undefined,
    ...(subject && "path" in subject && { path: subject.path, access: subject.kind }),
    ...(subject?.kind === "dispatch" && { target: subject.host, input }),
    ...(subject?.kind === "web" && { target: subject.target }),
    ...(subject?.kind === "mcp" && { target: subject.target, input }),
    ...(subject?.kind === "command" && {
      command: subject.command,
      tried: subject.attempt?.action,
      covers: run?.covers,
      has_input: effects.find((effect) => effect.kind === "command")?.input || undefined,
    }),
    ...(run && { runs: { approved: run.approved, otherwise: forApprover ? run.approved : run.confinement } }),
  };
}

/** Whether the caller may read the files that a call touches. A diff, or why an edit would fail, tells what they hold. */
function mayReadTarget({ call, situation, policy }: Judgement): boolean {
  const accesses = call.accesses.flatMap((access): PathAccess[] =>
    "path" in access ? [{ ...access, kind: "read" }] : [],
  );
  return decide({ tool: "read_file", accesses }, situation, policy).decision === "allow";
}

function describeRefusal({ outcome, by, note }: CardEnd, { tried }: ApprovalRequest, timeout: number) {
  const result = tried ? "so it was not run again, and has changed nothing" : "so it did not run";
  if (outcome === "expired") return `Nobody approved this within ${timeout} s, ${result}.`;
  return `${by?.name ?? "The person"} denied this, ${result}.${note ? ` Their note: ${note}` : ""}`;
}
