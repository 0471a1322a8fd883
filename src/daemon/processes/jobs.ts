import { join } from "node:path";
import type { ToolContext } from "../../agent/tool.ts";
import { FarhandError } from "../../base/errors.ts";
import { readText } from "../../platform/files.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { titleOf } from "../../protocol/messages.ts";
import type { Masker } from "../../secrets/masker.ts";
import { Capture } from "../../tools/commands/capture.ts";
import type { Job, Jobs } from "../../tools/commands/jobs.ts";
import { withRemarks } from "../../tools/output/text.ts";
import {
  type CommandHost,
  type CommandNote,
  describeIncidents,
  KEEPER_KILLED,
  startCommand,
  stoppedAt,
  wasCutShort,
} from "./commands.ts";
import type { KeptOutput } from "./kept-output.ts";
import type { KeptProcess } from "./process.ts";

/** How many finished jobs keep their output readable, over all sessions. */
const REMEMBERED_JOBS = 128;
/** The history is more than a model is given of a command, so the next daemon can give the same result. */
const HOLDING = { ahead: 1024 * 1024, history: 256 * 1024 };

interface JobNote extends CommandNote {
  kind: "job";
  /** Where its output is saved. */
  folder: string;
  /** How much of its output the model has been given. */
  told: number;
}

interface Dependencies extends CommandHost {
  keptOutput: KeptOutput;
  masker: Masker;
}

/** The commands of this machine's chats, those that an earlier daemon started included. */
export class ChatJobs implements Jobs {
  private readonly jobs = new Set<ChatJob>();
  private readonly starting = new Set<{ session: string }>();

  constructor(private readonly deps: Dependencies) {
    for (const process of deps.processes.all<JobNote>("job")) this.jobs.add(new ChatJob(process, deps));
  }

  async start(command: string, context: ToolContext): Promise<Job> {
    const { session, outputDirectory: folder } = context;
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
    const details = { kind: "job", folder, told: 0 } as const;
    const process = await startCommand<JobNote>(
      this.deps,
      command,
      context,
      { holding: HOLDING },
      details,
    ).finally(() => this.starting.delete(slot));
    const job = new ChatJob(process, this.deps);
    this.jobs.add(job);
    return job;
  }

  of(session: string): ChatJob[] {
    return [...this.jobs].filter((job) => job.process.note.session === session && !job.spent);
  }

  recall(id: string, { outputDirectory }: Pick<ToolContext, "outputDirectory">): string | undefined {
    return /^[0-9a-f]+$/.test(id) ? readText(endFile(outputDirectory, id)) : undefined;
  }

  /** A session's turn is over, and has its calls' results in the log. So the keeper need hold those no longer. */
  endTurn(session: string): void {
    for (const job of this.jobs) {
      if (job.process.note.session !== session) continue;
      job.leaveCall();
      if (job.spent) this.forget(job);
    }
    const finished = [...this.jobs].filter((job) => !job.running && job.process.note.call === undefined);
    for (const job of finished.slice(0, -REMEMBERED_JOBS)) this.forget(job);
  }

  forgetSession(session: string): void {
    for (const job of this.jobs) if (job.process.note.session === session) this.forget(job);
  }

  private forget(job: ChatJob): void {
    this.jobs.delete(job);
    this.deps.processes.forget(job.process);
  }
}

function endFile(folder: string, id: string): string {
  return join(folder, `${id}.end.log`);
}

class ChatJob implements Job {
  private readonly capture: Capture;
  private incidentsTold = 0;
  private captured: number;
  /** Its call has returned its whole result. */
  spent = false;
  onOutput?: (bytes: Buffer) => void;
  readonly exited: Promise<void>;

  constructor(
    readonly process: KeptProcess<JobNote>,
    private readonly deps: Dependencies,
  ) {
    const { id, note, stdout, changes } = process;
    this.captured = stdout.start;
    const file = join(note.folder, `${id}.log`);
    const save = (offset: number, bytes: Buffer) => deps.keptOutput.append(file, offset, bytes);
    this.capture = new Capture({ file, save }, deps.masker, stdout.start);
    const following = process.follow((bytes) =>
      this.add(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)),
    );
    this.exited = changes.until(() => process.hasExited).then(() => this.catchUp());
    void Promise.all([following, process.finished]).then(() => this.recordEnd());
  }

  get id(): string {
    return this.process.id;
  }

  get title(): string {
    return titleOf(this.process.note.title);
  }

  get running(): boolean {
    return this.process.running;
  }

  get outcome(): Job["outcome"] {
    const { process } = this;
    if (!process.hasExited) return undefined;
    if (process.exitCode === undefined) return "unknown";
    if (wasCutShort(process) || process.state.expired) return "cut";
    return process.exitCode === 0 ? "ok" : "error";
  }

  get state(): string {
    const { exit, expired } = this.process.state;
    if (!exit) return this.running ? "running" : KEEPER_KILLED;
    if (expired) return "ended at its deadline";
    if (wasCutShort(this.process)) return "stopped by the sandbox; to run it again outside, set unconfined";
    const how = exit.signal ? `ended by ${exit.signal}` : `exit code ${exit.code}`;
    return this.running ? `${how}; processes that it started are still running` : how;
  }

  get stoppedAt() {
    return stoppedAt(this.process);
  }

  takeOutput(): string {
    const fresh = this.process.state.incidents.slice(this.incidentsTold);
    this.incidentsTold += fresh.length;
    // While its call is open, a result that a crash loses must be given again whole.
    if (this.process.note.call === undefined) this.process.annotate({ told: this.captured });
    return withRemarks(this.capture.take(), [describeIncidents(fresh)]);
  }

  leaveCall(): void {
    const { process } = this;
    if (process.note.call === undefined) return;
    this.spent = !this.running;
    if (this.spent) return;
    process.annotate({ call: undefined, told: this.captured });
    process.setDeadline(undefined);
  }

  async end(): Promise<void> {
    await this.process.end();
    await this.catchUp();
  }

  private add(bytes: Buffer): void {
    // What the keeper still held of the output that the model has had is only there to show where secrets start.
    const known = Math.min(Math.max(0, this.process.note.told - this.captured), bytes.length);
    if (known > 0) {
      this.capture.add(bytes.subarray(0, known));
      this.capture.take();
    }
    this.capture.add(bytes.subarray(known));
    this.captured += bytes.length;
    this.onOutput?.(bytes.subarray(known));
  }

  /** Waits until all the output that has come is captured. */
  private catchUp(): Promise<void> {
    return this.process.stdout.untilReleased(this.process.stdout.end);
  }

  /** A background job's end is saved beside its output, so that no keeper need stay to remember it. */
  private recordEnd(): void {
    const { id, note } = this.process;
    if (note.call !== undefined) return;
    try {
      const words = `${this.state}. ${this.capture.saveAll()}`;
      this.deps.keptOutput.append(endFile(note.folder, id), 0, Buffer.from(words));
    } catch {
      // With no room for it, only this daemon knows how the job ended.
    }
    this.deps.processes.forget(this.process);
  }
}
