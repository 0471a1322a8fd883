import { realpathSync } from "node:fs";

/** The command line that runs this program again, with other arguments. */
export function ownCommand(...args: string[]): string[] {
  return [process.execPath, realpathSync(process.argv[1] ?? ""), ...args];
}

/** Resolves when the process is asked to stop. Call it first, so that a signal during the start is not lost. */
export function stopSignal(): Promise<void> {
  // The handlers stay: under npm, one Ctrl-C arrives twice, and the second must not cut the shutdown short.
  return new Promise((resolve) => {
    for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => resolve());
  });
}

/** Aborts at the first Ctrl-C, to stop the work on the machine. A second exits without waiting for that. */
export function interruption(): AbortSignal {
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => stop.abort());
  return stop.signal;
}
