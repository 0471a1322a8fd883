import koffi from "koffi";

// What Node has no function for. Only the keeper's process loads this.

const own = koffi.load(null);
const uvPipe = own.func("int uv_pipe(_Out_ int *, int, int)");
const ioctl = own.func("int ioctl(int, unsigned long)");
const FIOCLEX = process.platform === "linux" ? 0x5451 : 0x20006601;

/** Gives a real pipe. Node's own are sockets, on which `> /dev/stderr` and `< /dev/stdin` fail. */
export function openPipe(): { reading: number; writing: number } {
  const ends: [number, number] = [-1, -1];
  const failure: number = uvPipe(ends, 0, 0);
  if (failure) throw new Error(`Could not make a pipe: error ${-failure}.`);
  return { reading: ends[0], writing: ends[1] };
}

/** Keeps a descriptor from the programs that are started later. */
export function closeOnExec(descriptor: number): void {
  if (ioctl(descriptor, FIOCLEX) !== 0)
    throw new Error(`Could not protect a descriptor: error ${koffi.errno()}.`);
}
