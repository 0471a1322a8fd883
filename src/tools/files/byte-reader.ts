const NEWLINE = 0x0a;

/** Reads a stream field by field in bounded memory, however long a line is, and no further than is asked. */
export class ByteReader {
  private chunk: Buffer = Buffer.alloc(0);
  private at = 0;

  constructor(private readonly chunks: AsyncIterator<Buffer>) {}

  async hasMore(): Promise<boolean> {
    while (this.at === this.chunk.length) {
      const { done, value } = await this.chunks.next();
      if (done) return false;
      this.chunk = value;
      this.at = 0;
    }
    return true;
  }

  /** Skips up to `count` lines, and gives how many it skipped. A last line with no ending counts. */
  async skipLines(count: number): Promise<number> {
    let passed = 0;
    let midLine = false;
    while (passed < count && (await this.hasMore())) {
      do {
        const end = this.chunk.indexOf(NEWLINE, this.at);
        midLine = end === -1;
        this.at = midLine ? this.chunk.length : end + 1;
      } while (!midLine && ++passed < count && this.at < this.chunk.length);
    }
    return passed + Number(midLine);
  }

  /** Skips the rest of the line, or about `limit` bytes of it. `cut`: the line goes on. */
  skip(limit: number): Promise<{ cut: boolean }> {
    return this.advance(limit, NEWLINE, () => {});
  }

  /** Like `skip`, but also gives the last `kept` bytes that it skipped. */
  async skipKeeping(limit: number, kept: number): Promise<{ bytes: Buffer; cut: boolean }> {
    let bytes = Buffer.alloc(0);
    const { cut } = await this.advance(limit, NEWLINE, (piece) => {
      bytes = Buffer.concat([bytes, piece.subarray(-kept)]).subarray(-kept);
    });
    return { bytes, cut };
  }

  /** Reads up to and with the delimiter, or about `limit` bytes. `cut`: the field goes on. */
  async read(limit: number, delimiter = NEWLINE): Promise<{ bytes: Buffer; cut: boolean }> {
    const pieces: Buffer[] = [];
    const { cut } = await this.advance(limit, delimiter, (piece) => pieces.push(piece));
    return { bytes: Buffer.concat(pieces), cut };
  }

  private async advance(limit: number, delimiter: number, take: (piece: Buffer) => void) {
    for (let left = limit; await this.hasMore(); ) {
      // Past the limit, a UTF-8 character is still finished, and so is a field that ends right there.
      const next = this.chunk.readUint8(this.at);
      const finishing = ((next & 0xc0) === 0x80 && left > -3) || next === delimiter;
      if (left <= 0 && !finishing) return { cut: true };
      const piece = this.chunk.subarray(this.at, this.at + Math.max(1, left));
      const end = piece.indexOf(delimiter) + 1;
      take(end ? piece.subarray(0, end) : piece);
      this.at += end || piece.length;
      left -= piece.length;
      if (end) break;
    }
    return { cut: false };
  }
}
