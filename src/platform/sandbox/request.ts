import { closeSync, readFileSync } from "node:fs";
import type { Refusal } from "../../protocol/policy.ts";
import { type Argument, attempt, call, ERRNO, OPEN, type RawPath, SystemError, words } from "./kernel.ts";
import { ARCHITECTURE, type CallName, nameOf } from "./system-calls.ts";

const NOTIFICATION = {
  receive: 0xc0502100,
  send: 0xc0182101,
  isValid: 0x40082102,
  addDescriptor: 0x40182103,
  setFlags: 0x40082104,
};
const PAGE_BYTES = 4096n;
const PATH_MAX = 4096;

/** Files that a program tries on its own and does as well without. Refusing one is not reported. */
const OPTIONAL_FILES: [commandLine: RegExp, path: RegExp][] = [
  [/^(ps|pgrep|top|w) (?!(.* )?([a-z]*e[a-z]* |\S*environ))/, /^\/proc\/\d+\/(task\/\d+\/)?environ$/],
  [/^(java|javac|jar|keytool|jshell) /, /^\/tmp\/hsperfdata_|^\/proc\/\d+\/coredump_filter$/],
  [/^man /, /^\/var\/cache\/man\//],
  [/^rpm (-q|--query)/, /\/rpm\/[^/]+$/],
  [/^g?make /, /\/GMfifo\d+$/],
  [/^top /, /\/\.config(\/procps)?$/],
  [/^git (-C \S+ |--no-pager )*(diff|describe|status) /, /\/index\.lock$/],
];

/**
 * The kernel carries the call out itself. Another thread can change the caller's memory and descriptors first,
 * so this is the answer only where registers, Landlock or the kinds of socket that exist bound the call anyway.
 */
export const PASS_THROUGH = Symbol("pass through");

/** A call's result, a negated error number, or a descriptor of the supervisor's to hand in as the result. */
export type Answer = number | typeof PASS_THROUGH | { descriptor: number; closeOnExec: boolean };

/** Thrown for a call that the command may not make. */
export class Refused extends Error {
  readonly refusal: Refusal;

  constructor(action: string, writes?: string) {
    super(action);
    this.refusal = { action, writes };
  }
}

/** Lets the kernel run the supervisor and the caller in turn on one core. A kernel without this is only slower. */
export function enableSyncWakeUp(listener: number): void {
  attempt("ioctl", listener, NOTIFICATION.setFlags, 1);
}

/** One system call of a confined command, which waits for its answer. */
export class Request {
  /** Undefined: it is in no table, or is a 32-bit program's. */
  readonly name: CallName | undefined;
  readonly number: number;
  readonly thread: number;
  private readonly id: bigint;
  private readonly held: number[] = [];
  private status?: string;

  private constructor(
    private readonly listener: number,
    private readonly notification: Buffer,
  ) {
    this.id = notification.readBigUInt64LE(0);
    this.thread = notification.readUInt32LE(8);
    this.number = notification.readInt32LE(16);
    this.name = notification.readUInt32LE(20) === ARCHITECTURE?.id ? nameOf(this.number) : undefined;
  }

  /** Undefined: the caller was interrupted or killed first. */
  static receive(listener: number): Request | undefined {
    const notification = Buffer.allocUnsafe(80).fill(0);
    const failed = attempt("ioctl", listener, NOTIFICATION.receive, notification) < 0;
    return failed ? undefined : new Request(listener, notification);
  }

  int(index: number): number {
    return this.notification.readInt32LE(32 + index * 8);
  }

  word(index: number): bigint {
    return this.notification.readBigUInt64LE(32 + index * 8);
  }

  /** The id of the caller's process, of which `thread` is one thread. */
  get process(): number {
    return Number(this.statusField("Tgid"));
  }

  /** Has the next file or folder that the supervisor makes come out as it would for the caller. */
  adoptUmask(): void {
    process.umask(Number.parseInt(this.statusField("Umask"), 8));
  }

  isOptionalFile(path: string): boolean {
    const commandLine = () =>
      readFileSync(`/proc/${this.thread}/cmdline`, "utf8")
        .replaceAll("\0", " ")
        .replace(/^\S*\//, "");
    return OPTIONAL_FILES.some(([program, file]) => file.test(path) && program.test(commandLine()));
  }

  bytesAt(address: bigint, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    this.transfer("process_vm_readv", bytes, address);
    // If the caller has died, its id could be another process's by now.
    this.checkWaiting();
    return bytes;
  }

  /** The string that an argument points to. */
  path(index: number): RawPath {
    let path = "";
    // The next page may not be mapped, so each is read by itself.
    for (let address = this.word(index); path.length < PATH_MAX; ) {
      const bytes = this.bytesAt(address, Number(PAGE_BYTES - (address % PAGE_BYTES)));
      const end = bytes.indexOf(0);
      path += bytes.toString("latin1", 0, end === -1 ? bytes.length : end);
      if (end !== -1) return path;
      address += BigInt(bytes.length);
    }
    throw new SystemError(ERRNO.ENAMETOOLONG);
  }

  writeAt(address: bigint, bytes: Buffer): void {
    this.checkWaiting();
    this.transfer("process_vm_writev", bytes, address);
  }

  /** A copy of one of the caller's descriptors, which it can't swap for another while that is judged. */
  copy(descriptor: number, owner = this.process): number {
    return this.open("pidfd_getfd", this.open("pidfd_open", owner), descriptor);
  }

  /** Makes a call that gives a descriptor, which is closed once the request is answered. */
  open(name: CallName, ...args: Argument[]): number {
    const descriptor = call(name, ...args);
    this.held.push(descriptor);
    return descriptor;
  }

  /** Answers the call. A failure is ignored, since it means that the caller has gone. */
  answer(answer: Answer): void {
    const { listener, id } = this;
    if (typeof answer === "object") {
      const AS_RESULT = 2n;
      const source = AS_RESULT | (BigInt(answer.descriptor) << 32n);
      const flags = answer.closeOnExec ? BigInt(OPEN.O_CLOEXEC) << 32n : 0n;
      const added = attempt("ioctl", listener, NOTIFICATION.addDescriptor, words(id, source, flags));
      if (added < 0) this.answer(added);
    } else {
      const CONTINUE = 1n << 32n;
      const [value, error] =
        answer === PASS_THROUGH ? [0, CONTINUE] : answer < 0 ? [0, answer >>> 0] : [answer, 0];
      attempt("ioctl", listener, NOTIFICATION.send, words(id, value, error));
    }
  }

  close(): void {
    for (const descriptor of this.held) closeSync(descriptor);
  }

  private checkWaiting(): void {
    call("ioctl", this.listener, NOTIFICATION.isValid, this.notification);
  }

  private transfer(name: "process_vm_readv" | "process_vm_writev", bytes: Buffer, address: bigint): void {
    const ranges = words(bytes, bytes.length, address, bytes.length);
    const moved = attempt(name, this.thread, ranges, 1, ranges.subarray(16), 1);
    if (moved === -ERRNO.EPERM) throw new Refused("run a program that this account may not inspect");
    if (moved !== bytes.length) throw new SystemError(ERRNO.EFAULT);
  }

  private statusField(name: string): string {
    this.status ??= readFileSync(`/proc/${this.thread}/status`, "latin1");
    return new RegExp(`^${name}:\\t(.*)`, "m").exec(this.status)?.[1] ?? "";
  }
}
