import { closeSync, readdirSync } from "node:fs";
import type { ConfinedCommand, Handlers } from "./confined.ts";
import { AT, attempt, call, ERRNO, OPEN, textOf } from "./kernel.ts";
import { locate } from "./locate.ts";
import { type Answer, PASS_THROUGH, Refused, type Request } from "./request.ts";

/*
 * An address lies in the caller's memory, where it can change after it is judged. So what bounds these calls is the
 * kinds of socket that a command can get: none that could reach a Unix socket and, unless it may use the network,
 * none that could send without connecting first.
 */

const FAMILY = { unix: 1, ipv4: 2, ipv6: 10, netlink: 16 };
const TYPE = { stream: 1, datagram: 2, packets: 5, mask: 0xf };
const NETLINK = { route: 0, sockets: 4, firstType: 16, destroySocket: 21 };
const OPTION = { level: 1, protocol: 38, family: 39 };
const FAST_OPEN = 0x20000000;
const MAX_ADDRESS_BYTES = 128;

/** libc asks nscd first, and looks names up for itself if that fails. */
const NAME_CACHE = /^(\/var)?\/run\/nscd\/socket$/;
/** libc also asks these for accounts that are in no file. */
const SYSTEMD_ACCOUNTS = /^\/run\/systemd\/userdb\//;

export const SOCKET_CALLS: Handlers = {
  socket(request, command) {
    const [family, type, protocol] = [request.int(0), request.int(1), request.int(2)];
    const kind = type & TYPE.mask;
    const handIn = (descriptor: number) => ({ descriptor, closeOnExec: (type & OPEN.O_CLOEXEC) !== 0 });
    const stream = TYPE.stream | (type & OPEN.O_NONBLOCK);
    if (family === FAMILY.unix) return handIn(deadSocket(request, stream));
    if (family === FAMILY.netlink && (protocol === NETLINK.route || protocol === NETLINK.sockets))
      return PASS_THROUGH;
    const isOrdinary = isInternet(family) && (kind === TYPE.stream || kind === TYPE.datagram);
    if (isOrdinary && command.working) return PASS_THROUGH;
    // Programs open a datagram socket to ask about network interfaces, and a stream socket answers as well.
    if (isOrdinary && [0, 6, 17].includes(protocol)) return handIn(request.open("socket", family, stream));
    throw new Refused(family === FAMILY.netlink ? "control the kernel through netlink" : "open a raw socket");
  },

  socketpair(request) {
    const kind = request.int(1) & TYPE.mask;
    if (request.int(0) === FAMILY.unix && (kind === TYPE.stream || kind === TYPE.packets))
      return PASS_THROUGH;
    throw new Refused("open a pair of datagram sockets, which can send anywhere");
  },

  connect: (request, command) => attach(request, command, "connect", "connect to"),
  bind: (request, command) => attach(request, command, "bind", "listen on"),
  listen: (_, command) => useNetwork(command, "listen for connections"),

  sendto(request, command) {
    const address = request.word(4) === 0n ? undefined : addressAt(request, request.word(4), request.int(5));
    return send(request, command, request.int(3), address, () => request.word(1));
  },
  sendmsg: (request, command) => sendMessage(request, command, request.int(2)),
  sendmmsg: (request, command) => sendMessage(request, command, request.int(3)),
};

function isInternet(family: number): boolean {
  return family === FAMILY.ipv4 || family === FAMILY.ipv6;
}

/** One end of a pair whose other end is closed. It can never connect or listen. */
function deadSocket(request: Request, type: number): number {
  const ends = Buffer.alloc(8);
  call("socketpair", FAMILY.unix, type, 0, ends);
  const kept = request.open("dup", ends.readInt32LE(0));
  for (const at of [0, 4]) closeSync(ends.readInt32LE(at));
  return kept;
}

function addressAt(request: Request, pointer: bigint, length: number): Buffer {
  const address = Buffer.alloc(MAX_ADDRESS_BYTES);
  request.bytesAt(pointer, Math.min(Math.max(length, 2), MAX_ADDRESS_BYTES)).copy(address);
  return address;
}

function optionOf(socket: number, option: number): number {
  const [value, length] = [Buffer.alloc(4), Buffer.from([4, 0, 0, 0])];
  call("getsockopt", socket, OPTION.level, option, value, length);
  return value.readInt32LE();
}

function attach(request: Request, command: ConfinedCommand, name: "connect" | "bind", verb: string): Answer {
  const socket = request.copy(request.int(0));
  const address = addressAt(request, request.word(1), request.int(2));
  const family = optionOf(socket, OPTION.family);
  if (family === FAMILY.netlink) return attempt(name, socket, address, 12);
  if (family === FAMILY.unix) return reachUnixSocket(request, command, address, verb, name === "connect");
  const isAnyPort = name === "bind" && address.readUInt16BE(2) === 0;
  return useNetwork(command, isAnyPort ? "use the network" : `${verb} ${describe(address)}`);
}

function useNetwork(command: ConfinedCommand, action: string): Answer {
  if (!command.working) throw new Refused(action);
  command.changed = true;
  return PASS_THROUGH;
}

function reachUnixSocket(
  request: Request,
  command: ConfinedCommand,
  address: Buffer,
  verb: string,
  mustExist: boolean,
) {
  const [name = "", abstract] = address.toString("latin1", 2).split("\0");
  if (name === "") throw new Refused(`${verb} the socket @${textOf(abstract ?? "")}`);
  const { path } = locate(request, command, AT.CWD, name);
  if (mustExist) call("faccessat", AT.CWD, path, OPEN.W_OK);
  if (NAME_CACHE.test(path)) return -ERRNO.ECONNREFUSED;
  if (!SYSTEMD_ACCOUNTS.test(path)) throw new Refused(`${verb} the socket ${textOf(path)}`);
  if (hasDynamicAccounts())
    command.reportOnce({
      type: "refused",
      refusal: { action: "ask systemd for the names of its dynamic accounts" },
    });
  return -ERRNO.ECONNREFUSED;
}

function hasDynamicAccounts(): boolean {
  const folder = "/run/systemd/dynamic-uid";
  return attempt("faccessat", AT.CWD, folder, OPEN.R_OK) === 0 && readdirSync(folder).length > 0;
}

function sendMessage(request: Request, command: ConfinedCommand, flags: number): Answer {
  const header = request.bytesAt(request.word(1), 24);
  const [name, pieces] = [header.readBigUInt64LE(0), header.readBigUInt64LE(16)];
  const address = name === 0n ? undefined : addressAt(request, name, header.readInt32LE(8));
  return send(request, command, flags, address, () => request.bytesAt(pieces, 8).readBigUInt64LE());
}

function send(
  request: Request,
  command: ConfinedCommand,
  flags: number,
  to: Buffer | undefined,
  data: () => bigint,
) {
  if (flags & FAST_OPEN || (to && isInternet(to.readUInt16LE())))
    return useNetwork(command, to ? `send to ${describe(to)}` : "use the network");
  if (to?.readUInt16LE() === FAMILY.unix) return reachUnixSocket(request, command, to, "send to", true);
  const socket = request.copy(request.int(0));
  if (optionOf(socket, OPTION.family) !== FAMILY.netlink) return PASS_THROUGH;

  // With no capabilities the kernel refuses a change by itself, and this only names it.
  const type = request.bytesAt(data(), 6).readUInt16LE(4);
  const GET = 2;
  const asks =
    optionOf(socket, OPTION.protocol) === NETLINK.route
      ? type < NETLINK.firstType || type % 4 === GET
      : type !== NETLINK.destroySocket;
  if (asks || process.getuid?.() !== 0) return PASS_THROUGH;
  throw new Refused("change the network's settings or connections");
}

function describe(address: Buffer): string {
  const port = address.readUInt16BE(2);
  const purpose = port === 53 ? ", to look up a name" : "";
  if (address.readUInt16LE() !== FAMILY.ipv6) return `${address.subarray(4, 8).join(".")}:${port}${purpose}`;
  const groups = address.toString("hex", 8, 24).replace(/(.{4})(?!$)/g, "$1:");
  // Importing this at the top would slow every supervisor's start.
  const { SocketAddress } = process.getBuiltinModule("node:net");
  return `[${new SocketAddress({ address: groups, family: "ipv6" }).address}]:${port}${purpose}`;
}
