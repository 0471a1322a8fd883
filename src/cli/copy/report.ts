import { join } from "node:path";
import type { Failure } from "../../base/errors.ts";
import type { Transfer } from "../../client/node/copy/transfer.ts";
import { paint } from "../../present/node/paint.ts";
import { revealText } from "../../present/text.ts";
import type { Place } from "../../protocol/files.ts";
import type { FleetResult, FleetStatus } from "../../protocol/fleet.ts";
import { formatBytes } from "../../protocol/messages.ts";
import { type Machine, nameOf } from "../../protocol/records.ts";
import { oneLine, print, printJson } from "../process/output.ts";
import type { CardPrompter } from "../turns/card-prompter.ts";

const CLEAR_LINE = "\r\x1b[K";
const REDRAW_MS = 200;

/** What has become of one machine's part of a copy. */
interface Tally {
  count: number;
  bytes: number;
  /** It is kept only for `--json`, since it can be long. */
  files: { path: string; bytes: number; sha256?: string }[];
  left_out: { path: string; error: Failure }[];
  /** The file that is on its way. */
  current?: { path: string; held: number; bytes: number };
  /** The link is lost, and the copy waits for it. */
  waiting?: boolean;
}

/** Tells how a copy goes: a line for each file left out and for each machine and, on a terminal, one that keeps up. */
export class CopyReport {
  private readonly tallies = new Map<string, Tally>();
  private readonly started = performance.now();
  private readonly timer = process.stderr.isTTY
    ? setInterval(() => this.flush(), REDRAW_MS).unref()
    : undefined;
  /** Lines that wait for a prompt to close. */
  private readonly held: (() => void)[] = [];
  private done = 0;

  constructor(
    private readonly sources: readonly string[],
    private readonly machines: readonly Machine[],
    private readonly prompter: CardPrompter,
    private readonly json?: boolean,
  ) {}

  listenTo(machine: Machine): Pick<Transfer, "onOutcome" | "onProgress" | "onLoss"> {
    const tally = this.tallyOf(machine);
    const pathOf = ({ source, path }: Place) => join(this.sources[source] ?? "", ...path);
    return {
      onLoss: () => Object.assign(tally, { waiting: true }),
      onProgress: (file, held) =>
        Object.assign(tally, { waiting: false, current: { path: pathOf(file), held, bytes: file.bytes } }),
      onOutcome: (entry, { error, sha256 }) => {
        const path = pathOf(entry);
        tally.waiting = false;
        if (tally.current?.path === path) tally.current = undefined;
        if (error) {
          tally.left_out.push({ path, error });
          this.warn(machine, error);
        } else if (entry.type === "file") {
          tally.count++;
          tally.bytes += entry.bytes;
          if (this.json) tally.files.push({ path, bytes: entry.bytes, sha256 });
        }
      },
    };
  }

  /** The status of a machine whose copy has run to its end. */
  statusOf(machine: Machine): FleetStatus {
    const { count, left_out } = this.tallyOf(machine);
    if (left_out.length === 0) return "ok";
    return count === 0 && left_out.every(({ error }) => error.kind === "denied") ? "denied" : "failed";
  }

  add(result: FleetResult): void {
    this.done++;
    Object.assign(this.tallyOf(result), { current: undefined, waiting: false });
    if (result.error) this.warn(result, result.error);
    if (!this.json) this.show(() => print(this.summaryOf(result)));
  }

  end(results: FleetResult[]): void {
    clearInterval(this.timer);
    this.flush({ last: true });
    if (!this.json) {
      for (const result of results) if (result.status === "skipped") print(this.summaryOf(result));
      return;
    }
    const whole = results.map((result) => {
      const { bytes, files, left_out } = this.tallyOf(result);
      return { ...result, bytes, files, left_out };
    });
    printJson({ results: whole });
  }

  private tallyOf({ id }: { id: string }): Tally {
    const tally = this.tallies.get(id) ?? { count: 0, bytes: 0, files: [], left_out: [] };
    this.tallies.set(id, tally);
    return tally;
  }

  private summaryOf(result: FleetResult): string {
    const { count, bytes, left_out } = this.tallyOf(result);
    const ok = result.status === "ok";
    const parts = [`${filesCopied(count)} (${formatBytes(bytes)})`];
    if (left_out.length > 0) parts.push(`${left_out.length} left out`);
    if (!ok && (result.error || left_out.length === 0)) parts.push(result.status);
    return `${paint(ok ? "green" : "red", ok ? "✓" : "✗")} ${oneLine(nameOf(result))}  ${parts.join(", ")}`;
  }

  private warn(machine: Machine | FleetResult, { kind, message }: Failure): void {
    const where = this.machines.length > 1 ? `${nameOf(machine)}: ` : "";
    // A file's name can hold anything, and must neither steer the terminal nor pass for a line of its own.
    const text = revealText(where + message).replaceAll("\n", "\\n");
    this.show(() => process.stderr.write(`${paint("red", `error (${kind}):`, process.stderr)} ${text}\n`));
  }

  private show(line: () => void): void {
    this.held.push(line);
    this.flush();
  }

  private flush({ last = false } = {}): void {
    if (this.prompter.isPrompting && !last) return;
    const { stderr } = process;
    if (stderr.isTTY) stderr.write(CLEAR_LINE);
    for (const line of this.held.splice(0)) line();
    // The cursor goes back to the start, so that a prompt which opens now writes over this line.
    if (stderr.isTTY && !last)
      stderr.write(`${paint("dim", oneLine(this.status(), (stderr.columns || 80) - 1), stderr)}\r`);
  }

  private status(): string {
    const tallies = [...this.tallies.values()];
    const sum = (of: (tally: Tally) => number) => tallies.reduce((total, tally) => total + of(tally), 0);
    const bytes = sum(({ bytes, current }) => bytes + (current?.held ?? 0));
    const [count, waiting] = [sum(({ count }) => count), sum(({ waiting }) => Number(waiting === true))];
    const rate = Math.round((1000 * bytes) / (performance.now() - this.started));
    const several = this.machines.length > 1;
    const current = several ? undefined : tallies[0]?.current;
    return [
      several && `${this.done} of ${this.machines.length} machines`,
      waiting > 0 &&
        `waiting for ${several ? `${waiting} out of reach` : "the machine to be in reach again"}`,
      count > 0 && filesCopied(count),
      bytes > 0 && `${formatBytes(bytes)} at ${formatBytes(rate)}/s`,
      current && `${Math.floor((100 * current.held) / current.bytes)}% of ${current.path}`,
    ]
      .filter(Boolean)
      .join(" · ");
  }
}

function filesCopied(count: number): string {
  return `${count} ${count === 1 ? "file" : "files"} copied`;
}
