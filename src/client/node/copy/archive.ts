import { FarhandError, parse } from "../../../base/errors.ts";
import { CopyRecord } from "../../../protocol/files.ts";
import type { Sink, Stream } from "../../../protocol/stream.ts";

// The files of a copy travel on one lane, as blocks. Each has a byte for its kind and four for its length, and then
// holds a record as JSON or a piece of a file. The lane starts afresh in each stream.

export const BLOCK_HEADER_BYTES = 5;
const KINDS = { record: 0, content: 1 };
const MAX_RECORD_BYTES = 256_000;

export function recordBlock(record: CopyRecord): Uint8Array {
  const json = Buffer.from(JSON.stringify(record));
  return withHeader(Buffer.concat([Buffer.alloc(BLOCK_HEADER_BYTES), json]), KINDS.record);
}

/** Makes a block, with no copy, of content that was read into `buffer` after room for the header. */
export function contentBlock(buffer: Buffer, length: number): Uint8Array {
  return withHeader(buffer.subarray(0, BLOCK_HEADER_BYTES + length), KINDS.content);
}

function withHeader(block: Buffer, kind: number): Buffer {
  block.writeUInt8(kind, 0);
  block.writeUInt32BE(block.length - BLOCK_HEADER_BYTES, 1);
  return block;
}

/** Sends blocks on a lane. The next is asked for only when the last has been sent, so their buffer can be used again. */
export async function sendBlocks(
  stream: Stream,
  lane: number,
  blocks: AsyncGenerator<Uint8Array>,
): Promise<void> {
  let [start, end] = [0, 0];
  let block: Uint8Array | undefined;
  async function read(offset: number) {
    if (offset >= end) {
      block = (await blocks.next()).value;
      [start, end] = [offset, offset + (block?.length ?? 0)];
    }
    return block?.subarray(offset - start);
  }
  await stream.send(lane, { read }).finally(() => blocks.return(undefined));
}

interface BlockReader {
  record(record: CopyRecord): Promise<void>;
  /** A block's content is passed on in the pieces that it arrives in. */
  content(bytes: Uint8Array): Promise<void>;
}

export function blockSink(reader: BlockReader): Sink {
  let expected: "header" | keyof typeof KINDS = "header";
  let missing = BLOCK_HEADER_BYTES;
  let gathered: Uint8Array[] = [];

  async function finishPart(): Promise<void> {
    const [part, whole] = [expected, Buffer.concat(gathered)];
    gathered = [];
    [expected, missing] = ["header", BLOCK_HEADER_BYTES];
    if (part === "record")
      await reader.record(parse(CopyRecord, JSON.parse(String(whole)), "An entry of the copy"));
    if (part !== "header") return;
    [expected, missing] = [whole[0] === KINDS.content ? "content" : "record", whole.readUInt32BE(1)];
    if (expected === "record" && missing > MAX_RECORD_BYTES) throw malformed("an entry is too long");
  }

  return {
    async write(bytes) {
      for (let at = 0; at < bytes.length; ) {
        const piece = bytes.subarray(at, at + missing);
        at += piece.length;
        missing -= piece.length;
        if (expected === "content") await reader.content(piece);
        else gathered.push(piece);
        if (missing === 0) await finishPart();
      }
    },
    end() {
      if (expected !== "header" || gathered.length > 0) throw malformed("it ends in the middle of a block");
    },
  };
}

export function malformed(why: string): FarhandError {
  return new FarhandError("invalid", `The other side sent a copy that is not valid: ${why}.`);
}
