/** `forbidden` is io_uring_setup, which can open sockets too, and the three calls on the kernel's keyrings. */
const ARCHITECTURES: Partial<
  Record<string, { id: number; socket: number; socketpair: number; forbidden: number[] }>
> = {
  x64: { id: 0xc000003e, socket: 41, socketpair: 53, forbidden: [425, 248, 249, 250] },
  arm64: { id: 0xc00000b7, socket: 198, socketpair: 199, forbidden: [425, 217, 218, 219] },
};

/** IPv4, IPv6 and netlink, which a network namespace confines. It doesn't confine Unix or vsock sockets. */
const FAMILIES = [2, 10, 16];
/** Stream and packet pairs. One of a datagram pair can send to any path. */
const PAIR_TYPES = [1, 5];
const TYPE_MASK = 0xf;
/** Calls from here up belong to the x32 ABI, under other numbers. */
const X32 = 0x40000000;

const FIELD = { call: 0, architecture: 4, firstArgument: 16, secondArgument: 24 };
const ALLOW = 0x7fff0000;
const EACCES = 0x00050000 + 13;

/** Classic BPF: an operation, how far to skip if its test holds and if it doesn't, and a constant. */
type Instruction = [code: number, ifTrue: number, ifFalse: number, constant: number];

const load = (field: number): Instruction => [0x20, 0, 0, field];
const and = (mask: number): Instruction => [0x54, 0, 0, mask];
const give = (result: number): Instruction => [0x06, 0, 0, result];
const ifEqual = (value: number, then: Instruction[]): Instruction[] => [
  [0x15, 0, then.length, value],
  ...then,
];
const unlessEqual = (value: number, then: Instruction[]): Instruction[] => [
  [0x15, then.length, 0, value],
  ...then,
];
const ifAtLeast = (value: number, then: Instruction[]): Instruction[] => [
  [0x35, 0, then.length, value],
  ...then,
];
const allowOnly = (values: number[]) => [
  ...values.flatMap((value) => ifEqual(value, [give(ALLOW)])),
  give(EACCES),
];

/** A filter that keeps a process from the host's sockets; a read-only mount doesn't. Undefined: an unknown processor. */
export function socketFilter(architecture: string = process.arch): Uint8Array | undefined {
  const calls = ARCHITECTURES[architecture];
  if (!calls) return undefined;
  const program = [
    load(FIELD.architecture),
    ...unlessEqual(calls.id, [give(EACCES)]),
    load(FIELD.call),
    ...ifAtLeast(X32, [give(EACCES)]),
    ...calls.forbidden.flatMap((call) => ifEqual(call, [give(EACCES)])),
    ...ifEqual(calls.socket, [load(FIELD.firstArgument), ...allowOnly(FAMILIES)]),
    ...ifEqual(calls.socketpair, [load(FIELD.secondArgument), and(TYPE_MASK), ...allowOnly(PAIR_TYPES)]),
    give(ALLOW),
  ];
  const bytes = Buffer.alloc(program.length * 8);
  for (const [index, [code, ifTrue, ifFalse, constant]] of program.entries()) {
    bytes.writeUInt16LE(code, index * 8);
    bytes.set([ifTrue, ifFalse], index * 8 + 2);
    bytes.writeUInt32LE(constant, index * 8 + 4);
  }
  return bytes;
}
