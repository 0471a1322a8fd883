import { sameSize, type TerminalSize } from "../../protocol/terminal.ts";

const KEPT_LENGTH = 512 * 1024;
/** A window has one read under way at a time, so a chat's frames never wait behind more than this. */
const READ_LENGTH = 48 * 1024;
/** Counted for each piece, so that many tiny ones are bounded too. */
const PIECE_COST = 64;

interface Piece {
  text: string;
  size: TerminalSize;
}

/** A terminal's latest output, shared by all of its windows. An offset counts pieces from the start. */
export class Backlog {
  private readonly pieces: Piece[] = [];
  private dropped = 0;
  private weight = 0;

  get end(): number {
    return this.dropped + this.pieces.length;
  }

  add(piece: Piece): void {
    this.pieces.push(piece);
    this.weight += piece.text.length + PIECE_COST;
    while (this.weight > KEPT_LENGTH) {
      this.weight -= (this.pieces.shift()?.text.length ?? 0) + PIECE_COST;
      this.dropped++;
    }
  }

  /** Stops where the size changes. Undefined: there is no such piece, or no longer. */
  read(offset: number): (Piece & { next: number }) | undefined {
    const size = this.pieces[offset - this.dropped]?.size;
    if (!size) return undefined;
    const read = { text: "", size, next: offset };
    for (const piece of this.pieces.slice(offset - this.dropped)) {
      if (read.text.length >= READ_LENGTH || !sameSize(piece.size, size)) break;
      read.text += piece.text;
      read.next++;
    }
    return read;
  }
}
