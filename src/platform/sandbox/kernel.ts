import { constants as files } from "node:fs";
import { constants } from "node:os";
import koffi from "koffi";
import { type CallName, numberOf } from "./system-calls.ts";

// The system calls that Node has no function for. Only the supervisor's process loads this.

export const { errno: ERRNO, signals: SIGNALS } = constants;

export const OPEN = {
  ...files,
  ACCESS_MASK: 3,
  O_CLOEXEC: 0o2000000,
  O_PATH: 0o10000000,
  /** Without the O_DIRECTORY that libc adds to it. */
  O_TMPFILE: 0o20000000,
};

export const AT = { CWD: -100, NO_FOLLOW: 0x100, REMOVE_DIRECTORY: 0x200, FOLLOW: 0x400, EMPTY_PATH: 0x1000 };

/** A file's name is bytes, which need not be UTF-8. Here each character of the string stands for one byte. */
export type RawPath = string;

export function rawPath(text: string): RawPath {
  return Buffer.from(text).toString("latin1");
}

export function textOf(path: RawPath): string {
  return Buffer.from(path, "latin1").toString();
}

export type Argument = number | bigint | Buffer | RawPath;

/** A call failed as it would have outside the sandbox. */
export class SystemError extends Error {
  constructor(
    readonly errno: number,
    call = "A system call",
  ) {
    super(`${call} failed with error ${errno}`);
  }
}

export const libc = koffi.load(null);
const syscall = libc.func("syscall", "long", ["long", ...Array<string>(6).fill("void *")]);

function registers(name: CallName, args: Argument[]) {
  const values = args.map((arg) => (typeof arg === "string" ? Buffer.from(`${arg}\0`, "latin1") : arg));
  return [numberOf(name), ...values, 0, 0, 0, 0, 0, 0].slice(0, 7);
}

/** Gives the call's result, or its error number negated. */
export function attempt(name: CallName, ...args: Argument[]): number {
  const result: number = syscall(...registers(name, args));
  return result === -1 ? -koffi.errno() : result;
}

export function call(name: CallName, ...args: Argument[]): number {
  const result = attempt(name, ...args);
  if (result < 0) throw new SystemError(-result, name);
  return result;
}

/** As `call`, on the thread of libuv's pool. */
export function callOnPoolThread(name: CallName, ...args: Argument[]): Promise<number> {
  return new Promise((resolve, reject) => {
    syscall.async(...registers(name, args), (error: unknown, result: number) => {
      if (error || result === -1) reject(error ?? new SystemError(koffi.errno(), name));
      else resolve(result);
    });
  });
}

/** A C struct or array whose fields are all 64 bits wide. A buffer stands for its address, and must outlive the use. */
export function words(...values: (number | bigint | Buffer)[]): Buffer {
  const bytes = Buffer.allocUnsafe(values.length * 8);
  for (const [index, value] of values.entries()) {
    const word = typeof value === "object" ? koffi.address(value) : BigInt(value);
    bytes.writeBigUInt64LE(BigInt.asUintN(64, word), index * 8);
  }
  return bytes;
}

const link = Buffer.alloc(4096);

/** Where a symbolic link leads, or the negated error number. */
export function readLink(path: RawPath): RawPath | number {
  const length = attempt("readlinkat", AT.CWD, path, link, link.length);
  return length < 0 ? length : link.toString("latin1", 0, length);
}

/** The path by which this process reaches the very file that one of its descriptors holds. */
export function pathTo(descriptor: number): RawPath {
  return `/proc/self/fd/${descriptor}`;
}

export function makePipe(): { reading: number; writing: number } {
  const ends = Buffer.alloc(8);
  call("pipe2", ends, OPEN.O_CLOEXEC);
  return { reading: ends.readInt32LE(0), writing: ends.readInt32LE(4) };
}

/** Waits until some of these can be read, or some of `toWrite` written, or have closed, and gives those. */
export function poll(toRead: readonly number[], ms: number, toWrite: readonly number[] = []): number[] {
  const [READABLE, WRITABLE] = [1n, 4n];
  const descriptors = [...toRead, ...toWrite];
  const entries = words(
    ...descriptors.map(
      (descriptor, at) => BigInt(descriptor) | ((at < toRead.length ? READABLE : WRITABLE) << 32n),
    ),
  );
  attempt("ppoll", entries, descriptors.length, words(0, ms * 1_000_000));
  return descriptors.filter((_, index) => entries.readUInt16LE(index * 8 + 6) !== 0);
}
