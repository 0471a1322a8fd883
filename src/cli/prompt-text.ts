import { LIMITS } from "../protocol/limits.ts";
import { checkMessage } from "../protocol/messages.ts";

/** `-` stands for stdin. Nobody typed that, so a space keeps a leading `!` from making it a command. */
export async function promptText(given: string): Promise<string> {
  const prompt = given === "-" ? (await readStdin()).replace(/^!/, " !") : given;
  checkMessage(prompt);
  return prompt;
}

/** Stops reading once the text is sure to be refused. */
async function readStdin(): Promise<string> {
  const pieces: Buffer[] = [];
  let bytes = 0;
  for await (const piece of process.stdin) {
    pieces.push(piece);
    bytes += piece.length;
    if (bytes > 2 * LIMITS.messageBytes) break;
  }
  return new TextDecoder().decode(Buffer.concat(pieces));
}
