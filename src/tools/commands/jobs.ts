import type { ToolContext } from "../../agent/tool.ts";
import type { Refusal } from "../../protocol/policy.ts";

/** The commands of chats, which the daemon runs for the tools. A session sees only its own. */
export interface Jobs {
  start(command: string, context: ToolContext): Promise<Job>;
  of(session: string): Job[];
  /** Says how a job ended that is no longer among those. Undefined: there was none, or it is not known. */
  recall(id: string, context: Pick<ToolContext, "outputDirectory">): string | undefined;
}

/** A command from its start until its last process is gone. */
export interface Job {
  readonly id: string;
  /** Masked, and cut to a line. */
  readonly title: string;
  /** False once no process is left. */
  readonly running: boolean;
  /** How its shell ended. `cut`: the sandbox or a deadline ended it, so its exit code means nothing. Absent: it runs. */
  readonly outcome?: "ok" | "error" | "cut" | "unknown";
  /** The same in words. */
  readonly state: string;
  /** The action at which the sandbox stopped it, if it had changed nothing by then. */
  readonly stoppedAt?: Refusal;
  /** Resolves once it has an outcome, and all that it printed until then has been passed on. */
  readonly exited: Promise<void>;
  onOutput?: (bytes: Buffer) => void;
  /** What it has printed since the last call, as a model may be given it. */
  takeOutput(): string;
  /** The call that started it is returning. If it still runs, it goes on in the background. */
  leaveCall(): void;
  end(): Promise<void>;
}
