import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Launch, ToolContext } from "../../agent/tool.ts";
import { FarhandError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { confinedEnvironment } from "../../platform/processes/environment.ts";
import type { Reaper } from "../../platform/processes/reaper.ts";
import { type Shell, type ShellOptions, shellArguments, startShell } from "../../platform/processes/shell.ts";
import type { Sandbox } from "../../platform/sandbox/sandbox.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { notFound } from "../files/path.ts";
import { Capture } from "./capture.ts";
import { type Diversion, Job } from "./job.ts";

/** Finished background jobs whose output can still be read, over all sessions. */
const REMEMBERED_JOBS = 128;

/** Every command that this daemon has started and not yet forgotten. A session sees only its own. */
export class Jobs {
  private readonly owners = new Map<Job, string>();
  private readonly starting = new Set<{ session: string }>();

  constructor(
    private readonly environment: (excludedRoots: readonly string[]) => NodeJS.ProcessEnv,
    private readonly reaper: Reaper,
    /** A string says why there is none. */
    private readonly sandbox: Sandbox | string,
  ) {}

  async start(command: string, context: ToolContext, divert?: Diversion): Promise<Job> {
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
    return this.launch(command, context, divert).finally(() => this.starting.delete(slot));
  }

  private async launch(
    command: string,
    { session, directory, outputDirectory, mayRead, launch, masker }: ToolContext,
    divert?: Diversion,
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
    const options = { directory, environment, apart: divert !== undefined };
    mkdirSync(outputDirectory, { recursive: true, mode: 0o700 });
    const shell = launch.sandbox
      ? await this.startConfined(command, options, launch.sandbox)
      : await startShell(command, { ...options, scratch: outputDirectory });
    // A sandbox's supervisor ends its own command if the daemon dies.
    if (!launch.sandbox) this.reaper.watch(shell.pid);
    const id = randomId().slice(0, 8);
    const job = new Job(id, command, shell, new Capture(join(outputDirectory, `${id}.log`), masker), divert);
    void job.finished.then(() => this.reaper.forget(shell.pid));

    const finished = [...this.owners.keys()].filter((known) => !known.running);
    for (const old of finished.slice(0, -REMEMBERED_JOBS)) this.forget(old);
    this.owners.set(job, session);
    return job;
  }

  private startConfined(
    command: string,
    options: Omit<ShellOptions, "scratch">,
    { programFolders, ...terms }: NonNullable<Launch["sandbox"]>,
  ): Promise<Shell> {
    if (typeof this.sandbox === "string")
      throw new FarhandError("internal", `This command must be confined, and ${this.sandbox}.`);
    const environment = confinedEnvironment(options.environment);
    return this.sandbox.start(
      { ...options, ...terms, environment, args: shellArguments(command) },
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
    if (typeof this.sandbox !== "string") this.sandbox.close();
  }
}
