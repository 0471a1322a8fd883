import { fstatSync } from "node:fs";
import { isatty } from "node:tty";
import { Option } from "commander";
import { FarhandError } from "../../base/errors.ts";
import { attachmentOf, readLocalAttachments } from "../../client/node/attachments.ts";
import type { LocalAttachment } from "../../client/session.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { checkAttachments, checkMessage, formatBytes, typedCommand } from "../../protocol/messages.ts";
import { remark } from "../process/output.ts";

const STDIN = "-";
/** A pipe may have been inherited from a program that will never write to it, or close it. */
const SILENCE_SECONDS = 3;

export interface MessageOptions {
  attach?: string[];
  /** False with `-n`. */
  stdin?: boolean;
}

export function noStdinOption(): Option {
  return new Option("-n, --no-stdin", 'do not attach standard input; "--attach -" waits for its end');
}

/** The message of a one-turn command: its prompt, and its files, among which is whatever is piped in. */
export async function readMessage(given: string, { attach = [], stdin = true }: MessageOptions) {
  const typed = given !== STDIN;
  const awaited = attach.includes(STDIN);
  if ([!typed, awaited, !stdin].filter(Boolean).length > 1)
    throw new FarhandError("invalid", 'Give only one of the prompt "-", "--attach -" and -n.');
  const prompt = typed ? given : await readPrompt();
  checkMessage(prompt);
  const files = readLocalAttachments(attach.filter((path) => path !== STDIN));
  if (awaited || (typed && stdin && !isatty(0))) files.push(...(await readAttachment(prompt, awaited)));
  checkAttachments(files);
  checkMessage(prompt, files.length);
  return { prompt, typed, files };
}

/** Piped text was not typed, so a leading `!` must not make it a command. */
async function readPrompt(): Promise<string> {
  const { bytes } = await readStdin({ limit: 2 * LIMITS.messageBytes, patient: true });
  return new TextDecoder().decode(bytes).replace(/^!/, " !");
}

async function readAttachment(prompt: string, awaited: boolean): Promise<LocalAttachment[]> {
  const isCommand = typedCommand(prompt) !== undefined;
  const limit = isCommand ? 0 : LIMITS.attachmentBytes;
  const { bytes, silent } = await readStdin({ limit, patient: awaited || fstatSync(0).isFile() });
  if (bytes.length > limit) {
    throw isCommand
      ? new FarhandError(
          "invalid",
          'A !command takes no input. Use "farhand connect exec", or -n to leave it out.',
        )
      : new FarhandError(
          "too_large",
          `Standard input is over ${formatBytes(limit)}, the most that an attachment can be. Send a part, as with tail.`,
        );
  }
  if (silent) {
    const taken = bytes.length > 0 ? `only its first ${formatBytes(bytes.length)} is` : "it is not";
    const advice = isCommand ? "-n skips this wait." : '"--attach -" waits for its end, and -n skips it.';
    remark(`Standard input was silent for ${SILENCE_SECONDS} s, so ${taken} attached. ${advice}`, "yellow");
  }
  return bytes.length > 0 ? [attachmentOf(silent ? "stdin (incomplete)" : "stdin", bytes)] : [];
}

/** Reads to the end, or to just past `limit`. Unless it is `patient`, it also stops at a silence. */
function readStdin({ limit, patient }: { limit: number; patient: boolean }) {
  return new Promise<{ bytes: Buffer; silent: boolean }>((resolve, reject) => {
    const pieces: Buffer[] = [];
    let size = 0;
    const finish = (silent: boolean) => {
      clearTimeout(timer);
      process.stdin.destroy();
      resolve({ bytes: Buffer.concat(pieces), silent });
    };
    const timer = patient ? undefined : setTimeout(() => finish(true), SILENCE_SECONDS * 1000);
    process.stdin
      .on("data", (piece: Buffer) => {
        pieces.push(piece);
        size += piece.length;
        timer?.refresh();
        if (size > limit) finish(false);
      })
      .once("end", () => finish(false))
      .once("error", ({ message }) => {
        clearTimeout(timer);
        reject(new FarhandError("invalid", `Standard input could not be read: ${message}. -n skips it.`));
      });
  });
}
