import { type Failure, toFailure } from "../../base/errors.ts";
import { paint } from "../../present/node/paint.ts";
import { plainText } from "../../present/text.ts";
import { printJson } from "./terminal.ts";

export function printFailure(error: unknown): void {
  showFailure(toFailure(error));
}

export function showFailure({ kind, message }: Failure): void {
  const mustBeSet =
    kind === "password_required" && !process.stdin.isTTY && !process.env.FARHAND_MACHINE_PASSWORD;
  const advice = mustBeSet && !message.includes("FARHAND_") ? " Set FARHAND_MACHINE_PASSWORD." : "";
  process.stderr.write(
    `${paint("red", `error (${kind}):`, process.stderr)} ${plainText(message)}${advice}\n`,
  );
}

/** With `--json`, a failure is a line of JSON on stdout as well. */
export async function failingAsJson(json: boolean | undefined, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (json) printJson({ type: "error", ...toFailure(error) });
    throw error;
  }
}
