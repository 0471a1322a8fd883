import { writeFileSync } from "node:fs";

const WIDTH = 32;
const ALIGNMENT = 32;
const [NORMAL, UNKNOWN, CONTROL, USER_DEFINED, BYTE] = [1, 2, 3, 4, 6];
/** What each of the model's first dimensions means. */
const [READS, IS_MARKER, HAS_SPOKEN, SAW_MARKER] = [0, 1, 2, 3];

/**
 * Writes a one-layer llama model in GGUF, whose weights are set and not trained. It says `call`, unless `marker` is
 * anywhere in its prompt, and then it says `answer`. Each is one token, and all other text is read byte by byte.
 */
export function writeModel(path, { call, marker, answer }) {
  const bytes = Array.from({ length: 256 }, (_, byte) => [
    `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`,
    BYTE,
  ]);
  const tokens = [
    ["<unk>", UNKNOWN],
    ["<s>", CONTROL],
    ["</s>", CONTROL],
    ...bytes,
    ["▁", NORMAL],
    [marker, USER_DEFINED],
    [call, NORMAL],
    [answer, NORMAL],
  ];
  const id = (wanted) => tokens.findIndex(([text]) => text === wanted);
  const meanings = tokens.map(([text], row) => [
    row,
    text === call || text === answer ? HAS_SPOKEN : READS,
    1,
  ]);
  const ones = { shape: [WIDTH], values: new Float32Array(WIDTH).fill(1) };
  const tensors = {
    token_embd: matrix(tokens.length, [...meanings, [id(marker), IS_MARKER, 1]]),
    // With no queries or keys, attention is an average over the prompt, which shows whether the marker is in it.
    "blk.0.attn_q": matrix(WIDTH),
    "blk.0.attn_k": matrix(WIDTH),
    "blk.0.attn_v": matrix(WIDTH, [[SAW_MARKER, IS_MARKER, 1]]),
    "blk.0.attn_output": matrix(WIDTH, [[SAW_MARKER, SAW_MARKER, 1e5]]),
    "blk.0.ffn_gate": matrix(WIDTH),
    "blk.0.ffn_up": matrix(WIDTH),
    "blk.0.ffn_down": matrix(WIDTH),
    "blk.0.attn_norm": ones,
    "blk.0.ffn_norm": ones,
    output_norm: ones,
    output: matrix(tokens.length, [
      [id(call), READS, 20],
      [id(answer), SAW_MARKER, 20],
      [id("</s>"), HAS_SPOKEN, 1e6],
    ]),
  };
  const facts = {
    "general.architecture": typed(STRING, "llama"),
    "llama.context_length": typed(UINT32, 65_536),
    "llama.embedding_length": typed(UINT32, WIDTH),
    "llama.feed_forward_length": typed(UINT32, WIDTH),
    "llama.block_count": typed(UINT32, 1),
    "llama.attention.head_count": typed(UINT32, 1),
    "llama.attention.head_count_kv": typed(UINT32, 1),
    "llama.attention.layer_norm_rms_epsilon": typed(FLOAT32, 1e-5),
    "tokenizer.ggml.model": typed(STRING, "llama"),
    "tokenizer.ggml.tokens": list(
      STRING,
      tokens.map(([text]) => text),
    ),
    "tokenizer.ggml.scores": list(
      FLOAT32,
      tokens.map(() => 0),
    ),
    "tokenizer.ggml.token_type": list(
      INT32,
      tokens.map(([, type]) => type),
    ),
  };
  writeFileSync(path, gguf(facts, tensors));
}

/** `entries` are a row, a column and a value each. The rest is zero. */
function matrix(rows, entries = []) {
  const values = new Float32Array(rows * WIDTH);
  for (const [row, column, value] of entries) values[row * WIDTH + column] = value;
  return { shape: [WIDTH, rows], values };
}

const u32 = (value) => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const string = (text) => Buffer.concat([u64(Buffer.byteLength(text)), Buffer.from(text)]);
const UINT32 = { code: 4, write: u32 };
const INT32 = { code: 5, write: u32 };
const FLOAT32 = { code: 6, write: (value) => Buffer.from(Float32Array.of(value).buffer) };
const STRING = { code: 8, write: string };
const typed = ({ code, write }, value) => [u32(code), write(value)];
const list = ({ code, write }, values) => [u32(9), u32(code), u64(values.length), ...values.map(write)];

/** Version 3, with every tensor in 32-bit floats. Their sizes are multiples of the alignment already. */
function gguf(facts, tensors) {
  const head = [
    Buffer.from("GGUF"),
    u32(3),
    u64(Object.keys(tensors).length),
    u64(Object.keys(facts).length),
  ];
  for (const [name, value] of Object.entries(facts)) head.push(string(name), ...value);
  let offset = 0;
  for (const [name, { shape, values }] of Object.entries(tensors)) {
    head.push(string(`${name}.weight`), u32(shape.length), ...shape.map(u64), u32(0), u64(offset));
    offset += values.byteLength;
  }
  const padded = Buffer.concat(head, Math.ceil(Buffer.concat(head).length / ALIGNMENT) * ALIGNMENT);
  return Buffer.concat([padded, ...Object.values(tensors).map(({ values }) => Buffer.from(values.buffer))]);
}
