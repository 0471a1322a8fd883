import { isDeepStrictEqual } from "node:util";
import type { Preview, ToolContext } from "../../agent/tool.ts";
import type { CheckedCall, Gate } from "../../agent/tool-calls.ts";
import { absolutePath } from "../../platform/paths.ts";
import { decide } from "../../policy/decide.ts";
import type { Access, Decision, Policy, Situation } from "../../policy/types.ts";
import { FarhandError } from "../../protocol/errors.ts";
import type { ThisMachine } from "../machine.ts";
import type { ActiveSession } from "../sessions/active-sessions.ts";
import type { CardOutcome } from "../sessions/cards.ts";
import { currentPolicy, locateEffect, locatePath } from "./policy.ts";

interface Judgement {
  accesses: Access[];
  decision: Decision;
  situation: Situation;
  policy: Policy;
}

/** The one way from a tool call to the machine: judge it, ask if need be, and hand over only what was judged. */
export class TurnGate implements Gate {
  constructor(
    private readonly machine: ThisMachine,
    private readonly session: ActiveSession,
    private readonly situation: () => Situation,
    private readonly signal: AbortSignal,
  ) {}

  locate(path: string): string {
    return locatePath("read", path, this.session.row.directory).path;
  }

  async admit(call: CheckedCall): Promise<ToolContext> {
    const judged = this.judge(call);
    if (judged.decision.decision === "allow" || call.typed) return this.contextFor(call, judged);

    const shown = this.preview(call, judged);
    const [subject] = judged.accesses;
    const timeout = this.machine.config().remote.approval_timeout;
    const answer = await this.session.cards.raise(
      {
        kind: "approval",
        call: call.id,
        tool: call.tool.name,
        reason: judged.decision.reason,
        ...(subject?.kind === "command" ? { command: subject.command } : { path: subject?.path }),
        diff: shown?.diff,
        timeout,
      },
      this.signal,
    );
    this.signal.throwIfAborted();
    if (answer.outcome !== "allowed") throw new FarhandError("denied", describeRefusal(answer, timeout));

    // The card may have waited for minutes. The approval covers what it showed, under the policy as it is now.
    const rejudged = this.judge(call);
    if (
      !isDeepStrictEqual(rejudged.accesses, judged.accesses) ||
      this.preview(call, rejudged)?.fingerprint !== shown?.fingerprint
    ) {
      throw new FarhandError(
        "conflict",
        "The file changed while the approval waited, so nothing was done. Read it again.",
      );
    }
    return this.contextFor(call, rejudged);
  }

  private judge({ effects }: CheckedCall): Judgement {
    const situation = this.situation();
    const policy = currentPolicy(this.machine);
    const accesses = effects.map((effect) => locateEffect(effect, situation.directory));
    const decision = decide(accesses, situation, policy);
    if (decision.decision === "deny") throw new FarhandError("denied", decision.reason);
    return { accesses, decision, situation, policy };
  }

  private preview(call: CheckedCall, judged: Judgement): Preview | undefined {
    try {
      return call.tool.preview?.(call.input, this.contextFor(call, judged));
    } catch (error) {
      // Why an edit would fail tells what the file holds, so for a secret the card comes first.
      const reads = judged.accesses.filter(({ kind }) => kind === "read");
      if (decide(reads, judged.situation, judged.policy).decision === "allow") throw error;
      return undefined;
    }
  }

  private contextFor({ id }: CheckedCall, { accesses, situation, policy }: Judgement): ToolContext {
    const { directory, ownFiles } = situation;
    const files = accesses.filter((access) => access.kind !== "command");
    return {
      signal: this.signal,
      session: this.session.row.id,
      directory,
      outputDirectory: ownFiles,
      resolve(path) {
        const judged = files.find(({ named }) => named === absolutePath(path, directory));
        if (!judged)
          throw new FarhandError("internal", `The tool did not declare that it would touch ${path}.`);
        return judged.path;
      },
      mayRead: (path) =>
        files.some((judged) => judged.path === path) ||
        decide([{ kind: "read", path, named: path }], situation, policy).decision === "allow",
      emit: (text) => this.session.log.stream({ item: id, kind: "output", text }),
    };
  }
}

function describeRefusal({ outcome, by, note }: CardOutcome, timeout: number): string {
  if (outcome === "expired") return `Nobody approved this within ${timeout} s, so it did not run.`;
  return `${by?.name ?? "The person"} denied this, so it did not run.${note ? ` Their note: ${note}` : ""}`;
}
