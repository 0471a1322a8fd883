import { readFileSync } from "node:fs";
import { loadavg } from "node:os";
import { timeOf } from "./timing.ts";

export function printMemory(when, pid) {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const mebibytes = (field) => Math.round(Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1]) / 1024);
  console.log(`Hub's memory ${when}: ${mebibytes("VmRSS")} MiB, ${mebibytes("VmHWM")} MiB at its peak`);
}

function cpuSeconds(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11);
  return (Number(user) + Number(system)) / 100;
}

export async function withCpu(pid, work) {
  const before = cpuSeconds(pid);
  const ms = await timeOf(work);
  const used = cpuSeconds(pid) - before;
  const load = loadavg()[0].toFixed(1);
  console.log(
    `  the hub used ${used.toFixed(1)} s of a core in ${(ms / 1000).toFixed(1)} s; the host's load was ${load}`,
  );
}
