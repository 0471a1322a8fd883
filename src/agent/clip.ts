import { LIMITS } from "../protocol/limits.ts";

interface Room {
  bytes: number;
  lines: number;
}

/** What is left of the limits after the note of the cut, and a line that a tool adds. */
const FOR_MODEL: Room = { bytes: LIMITS.toolOutputBytes - 1_000, lines: LIMITS.toolOutputLines - 10 };

export function fitsModel(text: string, { bytes, lines } = FOR_MODEL): boolean {
  return Buffer.byteLength(text) <= bytes && text.split("\n", lines + 1).length <= lines;
}

/** Cuts the middle out of text that is too long for a model. `whereabouts` says where the rest is. */
export function clipOutput(text: string, whereabouts = ""): string {
  return clipTo(text, FOR_MODEL, whereabouts);
}

export function clipTo(text: string, room = FOR_MODEL, whereabouts = ""): string {
  if (fitsModel(text, room)) return text;
  const length = Math.ceil(room.bytes);
  const head = leading([...text.slice(0, length)], room).join("");
  const tail = leading([...text.slice(-length)].reverse(), room).reverse();
  return `${head}\n[Cut here: the output is too long.${whereabouts && ` ${whereabouts}`}]\n${tail.join("")}`;
}

/** The characters that fit in half of the room. */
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
