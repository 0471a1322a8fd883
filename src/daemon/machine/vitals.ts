import { existsSync, statfsSync } from "node:fs";
import { availableParallelism, freemem, loadavg, totalmem, uptime } from "node:os";
import type { Glance, Inspection, Sample } from "../../protocol/records.ts";
import type { ThisMachine } from "./machine.ts";

const SAMPLE_MS = 30_000;
const SAMPLES_KEPT = 120;

/** The machine's load, memory and disk over the last hour that its daemon has run. */
export class Vitals {
  private samples: (Omit<Sample, "ago"> & { at: number })[] = [];
  private diskPath = "/";
  private readonly timer = setInterval(() => this.record(), SAMPLE_MS).unref();

  constructor(private readonly machine: ThisMachine) {
    this.followConfig();
    this.record();
  }

  read(): Pick<Inspection, "uptime" | "cpus" | "memory" | "disk" | "history"> {
    this.followConfig();
    const now = this.measure();
    return {
      uptime: uptime(),
      cpus: availableParallelism(),
      memory: totalmem(),
      disk: { path: this.diskPath, size: this.disk().size },
      history: [...this.samples, now].map(({ at, ...sample }) => ({ ...sample, ago: (now.at - at) / 1000 })),
    };
  }

  glance(): Omit<Glance, "running"> {
    this.followConfig();
    const { load, memory, disk } = this.measure();
    const cpus = availableParallelism();
    return { load, cpus, memory: memory / totalmem(), disk: disk / (this.disk().size || 1) };
  }

  close(): void {
    clearInterval(this.timer);
  }

  private followConfig(): void {
    this.diskPath = this.machine.config().remote.roots[0] ?? "/";
  }

  private record(): void {
    this.samples = [...this.samples.slice(1 - SAMPLES_KEPT), this.measure()];
  }

  private measure() {
    return {
      at: performance.now(),
      load: loadavg()[0] ?? 0,
      memory: totalmem() - freemem(),
      disk: this.disk().used,
    };
  }

  /** The disk's use as `df` gives it: the blocks that are kept for root count as neither used nor there. */
  private disk() {
    const { bsize, blocks, bfree, bavail } = statfsSync(existsSync(this.diskPath) ? this.diskPath : "/");
    return { used: (blocks - bfree) * bsize, size: (blocks - bfree + bavail) * bsize };
  }
}
