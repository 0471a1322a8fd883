import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Launch, ToolContext } from "../../agent/tool.ts";
import { pause } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { confinedEnvironment } from "../../platform/processes/environment.ts";
import {
  type Exit,
  type SandboxIncident,
  type Shell,
  type ShellOptions,
  shellArguments,
  startShell,
} from "../../platform/processes/shell.ts";
import type { Reaper } from "../../platform/processes/tree.ts";
import type { Sandbox } from "../../platform/sandbox/sandbox.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Refusal } from "../../protocol/policy.ts";
import { notFound } from "../files/path.ts";
import { withRemarks } from "../output/text.ts";
import { Capture } from "./capture.ts";

/** How many finished jobs keep their output readable, over all sessions. */
const REMEMBERED_JOBS = 128;
/** How many refusals a result names, and at what length. */
const MAX_NAMED = 8;
const MAX_NAME_LENGTH = 200;
/** How often to look for the processes that a shell left running. */
const LINGER_POLL_MS = 2_000;

/** Receives a job's stdout and stderr apart, in place of the job's own capture. */
export type OutputSink = (stream: "stdout" | "stderr", bytes: Buffer) => void;

/** Every command that this daemon has started and not yet forgotten. A session sees only its own. */
export class Jobs {
  private readonly owners = new Map<Job, string>();
  private readonly starting = new Set<{ session: string }>();

  constructor(
    private readonly environment: (excludedRoots: readonly string[]) => NodeJS.ProcessEnv,
    private readonly reaper: Reaper,
    /** The sandbox, or the reason why there is none. */
    private readonly sandbox: () => Sandbox | string,
  ) {}

  async start(command: string, context: ToolContext, sink?: OutputSink): Promise<Job> {
    const { session } = context;
    const running = [
      ...this.of(session).filter((job) => job.running),
      ...[...this.starting].filter((other) => other.session === session),
    ];
    if (running.length >= LIMITS.jobsPerSession) {
      const message = `${LIMITS.jobsPerSession} commands are running in this session. End one with the jobs tool.`;
      throw new FarhandError("too_large", message);
    }
    const slot = { session };
    this.starting.add(slot);
    return this.launch(command, context, sink).finally(() => this.starting.delete(slot));
  }

  private async launch(
    command: string,
    { session, directory, outputDirectory, mayRead, launch, masker }: ToolContext,
    sink?: OutputSink,
  ): Promise<Job> {
    if (!launch) throw new FarhandError("internal", "The tool did not declare that it would run a command.");
    if (!existsSync(directory)) {
      const { message } = notFound("directory", directory, mayRead);
      throw new FarhandError(
        "not_found",
        `${message} Commands start there; writing a file in it makes it again.`,
      );
    }
    const environment = { ...this.environment(launch.excludedRoots), PWD: directory };
    const options = { directory, environment, apart: sink !== undefined };
    mkdirSync(outputDirectory, { recursive: true, mode: 0o700 });
    const shell = launch.sandbox
      ? await this.startConfined(command, options, launch.sandbox)
      : await startShell(command, { ...options, scratch: outputDirectory });
    // A sandbox's supervisor ends its own command if the daemon dies.
    if (!launch.sandbox) this.reaper.watch(shell.pid);
    const id = randomId().slice(0, 8);
    const job = new Job(id, command, shell, new Capture(join(outputDirectory, `${id}.log`), masker), sink);
    void job.finished.then(() => this.reaper.forget(shell.pid));

    const finished = [...this.owners.keys()].filter((known) => !known.running);
    for (const old of finished.slice(0, -REMEMBERED_JOBS)) this.forget(old);
    this.owners.set(job, session);
    return job;
  }

  private startConfined(
    command: string,
    options: Omit<ShellOptions, "scratch">,
    { programFolders, ...settings }: NonNullable<Launch["sandbox"]>,
  ): Promise<Shell> {
    const sandbox = this.sandbox();
    if (typeof sandbox === "string")
      throw new FarhandError("internal", `This command must be confined, and ${sandbox}.`);
    const environment = confinedEnvironment(options.environment);
    return sandbox.start(
      { ...options, ...settings, environment, args: shellArguments(command) },
      programFolders,
    );
  }

  of(session: string): Job[] {
    return [...this.owners].filter(([, owner]) => owner === session).map(([job]) => job);
  }

  get busy(): boolean {
    return [...this.owners.keys()].some((job) => job.running);
  }

  forget(job: Job): void {
    this.owners.delete(job);
  }

  async endSession(session: string): Promise<void> {
    await Promise.all(this.of(session).map((job) => job.end().then(() => this.forget(job))));
  }

  async close(): Promise<void> {
    await Promise.all([...this.owners.keys()].map((job) => job.end()));
    this.reaper.close();
    const sandbox = this.sandbox();
    if (typeof sandbox !== "string") sandbox.close();
  }
}

/** A command from its start until its last process is gone. */
export class Job {
  private readonly ended = new AbortController();
  private gone = false;
  private incidentsTold = 0;

  /** Absent: the shell is still running. */
  exit?: Exit;
  onOutput?: (bytes: Buffer) => void;
  /** Resolves when the shell has exited, and it is known whether it left anything running. */
  readonly exited: Promise<void>;
  /** Resolves when no process is left. */
  readonly finished: Promise<void>;

  constructor(
    readonly id: string,
    readonly command: string,
    private readonly shell: Shell,
    private readonly capture: Capture,
    sink?: OutputSink,
  ) {
    const pipes = { stdout: shell.output, stderr: shell.errors };
    for (const stream of ["stdout", "stderr"] as const) {
      pipes[stream]?.on("data", (bytes: Buffer) => {
        if (sink) sink(stream, bytes);
        else this.capture.add(bytes);
        this.onOutput?.(bytes);
      });
      pipes[stream]?.on("error", (error) => this.capture.add(Buffer.from(`\n[${error.message}]\n`)));
    }
    this.exited = shell.exited.then((exit) => {
      this.exit = exit;
      this.gone = shell.isOver() || shell.tree.living().length === 0;
    });
    this.finished = this.exited.then(() => this.waitForLeftovers());
  }

  get running(): boolean {
    return !this.gone;
  }

  get state(): string {
    if (!this.exit) return "running";
    if (this.cutShort) return "stopped by the sandbox; to run it again outside, set unconfined";
    const { code, signal } = this.exit;
    const how = signal ? `ended by ${signal}` : `exit code ${code}`;
    return this.gone ? how : `${how}; processes that it started are still running`;
  }

  /** Whether the sandbox ended the command, in which case its exit status means nothing. */
  get cutShort(): boolean {
    return this.shell.incidents.some(({ type }) => type === "stopped" || type === "lost");
  }

  /** The action at which the sandbox stopped the command, if it had changed nothing by then. */
  get stoppedAt(): Refusal | undefined {
    const stopped = this.shell.incidents.find((incident) => incident.type === "stopped");
    return stopped?.changed ? undefined : stopped?.refusal;
  }

  /** Describes what the sandbox has refused since the last call. */
  takeNote(): string | undefined {
    const fresh = this.shell.incidents.slice(this.incidentsTold);
    this.incidentsTold += fresh.length;
    return describeIncidents(fresh);
  }

  takeOutput(): string {
    return withRemarks(this.capture.take(), [this.takeNote()]);
  }

  async end(): Promise<void> {
    if (this.gone) return;
    await this.shell.tree.end();
    this.ended.abort();
    // A process of another account, as under sudo, may be beyond reach.
    if (this.shell.tree.living().length === 0) await this.finished;
  }

  private async waitForLeftovers(): Promise<void> {
    while (!this.gone) {
      await pause(LINGER_POLL_MS, this.ended.signal);
      this.gone = this.ended.signal.aborted || this.shell.tree.living().length === 0;
    }
  }
}

/** Says how a sandboxed command's result may differ from the true one. Undefined: it doesn't. */
function describeIncidents(incidents: readonly SandboxIncident[]): string | undefined {
  const unopened = incidents.flatMap((found) => (found.type === "unopened" ? found.path : []));
  const refused = incidents.flatMap((found) => (found.type === "refused" ? found.refusal.action : []));
  const sentences = [
    ...incidents.map((found) => {
      if (found.type === "lost") return `Cut short: the sandbox failed (${found.why}).`;
      return (
        found.type === "stopped" &&
        `Cut short: the sandbox stopped it when it tried to ${found.refusal.action}.`
      );
    }),
    refused.length > 0 && `The sandbox did not let it ${firstFew(refused, "; ")}, and it went on without.`,
    unopened.length > 0 &&
      `The sandbox did not let it open ${firstFew(unopened, ", ")}, so this may be incomplete. ` +
        "Naming such a file in a plain command like cat asks for approval, or says why it is closed.",
  ];
  return sentences.filter(Boolean).join(" ") || undefined;
}

function firstFew(names: string[], separator: string): string {
  const shown = names.slice(0, MAX_NAMED).map((name) => name.slice(0, MAX_NAME_LENGTH));
  return shown.join(separator) + (names.length > MAX_NAMED ? " and more" : "");
}
