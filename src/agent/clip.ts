import { LIMITS } from "../protocol/limits.ts";

/** Room for the note of the cut, and for a line that a tool adds. */
const RESERVED = { bytes: 1_000, lines: 10 };
const BYTES = LIMITS.toolOutputBytes - RESERVED.bytes;
const LINES = LIMITS.toolOutputLines - RESERVED.lines;

export function fitsModel(text: string): boolean {
  return Buffer.byteLength(text) <= BYTES && text.split("\n", LINES + 1).length <= LINES;
}

/** Cuts the middle out of text that is too long for a model. `whereabouts` says where the rest is. */
export function clipOutput(text: string, whereabouts = ""): string {
  if (fitsModel(text)) return text;
  const head = leading([...text.slice(0, BYTES)]).join("");
  const tail = leading([...text.slice(-BYTES)].reverse()).reverse();
  return `${head}\n[Cut here: the output is too long.${whereabouts && ` ${whereabouts}`}]\n${tail.join("")}`;
}

/** The characters that fit in half of the allowance. */
function leading(characters: string[]): string[] {
  let bytes = 0;
  let lines = 0;
  const end = characters.findIndex((character) => {
    bytes += Buffer.byteLength(character);
    if (character === "\n") lines++;
    return bytes > BYTES / 2 || lines >= LINES / 2;
  });
  return end === -1 ? characters : characters.slice(0, end);
}
