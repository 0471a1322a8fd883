import { realpathSync } from "node:fs";
import { constants } from "node:os";
import { FarhandError } from "../../base/errors.ts";
import { errorCode } from "../../platform/files.ts";
import { reportOwnFailure } from "./output.ts";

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

/**
 * Aborts when the output has nowhere left to go, in place of ending this process, so that it can first stop the work.
 * It sets the exit code: for a closed pipe or terminal, that of a program which died of the signal.
 */
export function outputClosed(): AbortSignal {
  const closed = new AbortController();
  const close = (cause: "SIGPIPE" | "SIGHUP" | Error) => {
    if (closed.signal.aborted) return;
    closed.abort();
    if (typeof cause === "string") process.exitCode = 128 + constants.signals[cause];
    else reportOwnFailure(cause);
  };
  const streams = [process.stdout, process.stderr];
  // Node undoes what nohup does to the signal. But nohup has also taken the output off the terminal, and on Linux the input.
  const telling = process.platform === "linux" ? [...streams, process.stdin] : streams;
  process.on("SIGHUP", () => telling.some(({ isTTY }) => isTTY) && close("SIGHUP"));
  // A prompt that is open learns of the hang-up first, when it fails to put the terminal back.
  if (process.stdin.isTTY) process.stdin.on("error", () => close("SIGHUP"));
  for (const stream of streams)
    stream
      .removeAllListeners("error")
      .on("error", (error) => close(stream.isTTY ? "SIGHUP" : causeOf(error)));
  return closed.signal;
}

/** Why a write to a pipe or a file failed. */
function causeOf(error: Error): "SIGPIPE" | FarhandError {
  const code = errorCode(error);
  if (code === "EPIPE") return "SIGPIPE";
  const kind = code === "ENOSPC" ? "disk_full" : "invalid";
  return new FarhandError(kind, `The output could not be written: ${error.message}`);
}
