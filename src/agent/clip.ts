import { LIMITS } from "../protocol/limits.ts";

export interface Room {
  bytes: number;
  lines: number;
}

/** The limits on tool output, less room for the note of a cut and for a tool's remark. */
const FOR_MODEL: Room = { bytes: LIMITS.toolOutputBytes - 1_000, lines: LIMITS.toolOutputLines - 10 };

export function fitsModel(text: string, { bytes, lines } = FOR_MODEL): boolean {
  return Buffer.byteLength(text) <= bytes && text.split("\n", lines + 1).length <= lines;
}

/** Cuts the middle out of text that is too long for a model. `savedWhere` says where the rest is. */
export function clipOutput(text: string, savedWhere = ""): string {
  return clipTo(text, FOR_MODEL, savedWhere);
}

export function clipTo(text: string, room = FOR_MODEL, savedWhere = ""): string {
  if (fitsModel(text, room)) return text;
  const length = Math.ceil(room.bytes);
  const head = leading([...text.slice(0, length)], room).join("");
  const tail = leading([...text.slice(-length)].reverse(), room).reverse();
  return `${head}\n[Cut here: the output is too long.${savedWhere && ` ${savedWhere}`}]\n${tail.join("")}`;
}

/** The first characters, as many as fit in half of the room. */
function leading(characters: string[], room: Room): string[] {
  let bytes = 0;
  let lines = 0;
  const end = characters.findIndex((character) => {
    bytes += Buffer.byteLength(character);
    if (character === "\n") lines++;
    return bytes > room.bytes / 2 || lines >= room.lines / 2;
  });
  return end === -1 ? characters : characters.slice(0, end);
}
