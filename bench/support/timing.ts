import { cpus } from "node:os";

export function describeHost() {
  return `${cpus().length} × ${cpus()[0].model}, Node ${process.version}`;
}

export async function timeOf(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function printHeading() {
  console.log(`${"".padEnd(46)}    median       p99  (ms)`);
}

export function printTimes(name, times) {
  const sorted = times.toSorted((a, b) => a - b);
  const at = (share) => sorted[Math.round((sorted.length - 1) * share)].toFixed(3).padStart(10);
  console.log(`${name.padEnd(46)}${at(0.5)}${at(0.99)}`);
}

export async function report(name, runs, work) {
  const times = [];
  for (let run = 0; run < runs; run++) times.push(await timeOf(() => work(run)));
  printTimes(name, times);
}

export function median(values) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}
