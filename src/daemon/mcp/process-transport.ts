import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { homedir } from "node:os";
import {
  type JSONRPCMessage,
  ReadBuffer,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import { masked } from "../../platform/processes/descriptors.ts";
import type { Reaper } from "../../platform/processes/reaper.ts";
import { ProcessTree } from "../../platform/processes/tree.ts";
import { nextEvent } from "../next-event.ts";

const KEPT_STDERR = 400;
/** How long a program has to leave by itself once its input has closed. */
const EXIT_MS = 2_000;

export interface Program {
  command: string;
  args: string[];
  env: NodeJS.ProcessEnv;
}

/**
 * MCP over a program's standard streams. The SDK's own transport would hand the program the descriptors of open
 * terminals, and leave it running if the daemon were killed. This starts and ends it as a command is.
 */
export class ProcessTransport implements Transport {
  private child?: ChildProcess;
  private ending?: Promise<void>;
  /** The end of what the program has written to stderr. */
  complaint = "";
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;

  constructor(
    private readonly program: Program,
    private readonly reaper: Reaper,
  ) {}

  // The SDK knows a stdio transport by these two, and then takes silence at its probe for an older server.
  get pid() {
    return this.child?.pid;
  }

  get stderr() {
    return this.child?.stderr;
  }

  async start(): Promise<void> {
    const { command, args, env } = this.program;
    // It starts in the account's home, so that no project can put a package of its own in the server's place.
    const child = spawn(command, args, {
      env,
      cwd: homedir(),
      detached: true,
      stdio: masked(["pipe", "pipe", "pipe"]),
    });
    if (child.pid === undefined) throw (await once(child, "error"))[0];
    this.child = child;
    this.reaper.watch(child.pid);
    const unread = new ReadBuffer();
    const report = (error: Error) => this.onerror?.(error);
    child.on("error", report).on("exit", () => void this.close());
    child.stdin?.on("error", report);
    child.stdout?.on("data", (bytes) => this.receive(unread, bytes));
    child.stderr?.on("data", (bytes) => {
      this.complaint = `${this.complaint}${bytes}`.slice(-KEPT_STDERR);
    });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (!this.child?.stdin?.writable) throw new Error("Connection closed");
    this.child.stdin.write(serializeMessage(message));
  }

  close(): Promise<void> {
    this.ending ??= this.end();
    return this.ending;
  }

  private receive(unread: ReadBuffer, bytes: Buffer): void {
    try {
      unread.append(bytes);
    } catch {
      // The message is past the SDK's limit, so nothing after it can be read either.
      this.complaint = "a message that is too large";
      void this.close();
    }
    for (;;) {
      try {
        const message = unread.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        this.onerror?.(new Error("It wrote something that is not an MCP message.", { cause: error }));
      }
    }
  }

  /** Ends what the program started too, as `npx` starts the server itself. */
  private async end(): Promise<void> {
    const { child } = this;
    if (child?.pid !== undefined) {
      child.stdin?.end();
      const isRunning = child.exitCode === null && child.signalCode === null;
      if (isRunning) await nextEvent(child, "exit", EXIT_MS);
      await new ProcessTree([child.pid]).end();
      this.reaper.forget(child.pid);
      for (const stream of child.stdio) stream?.destroy();
    }
    this.onclose?.();
  }
}
