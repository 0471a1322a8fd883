import { type Socket as Connection, createConnection } from "node:net";
import { json } from "node:stream/consumers";
import { type ClientOptions, WebSocket } from "ws";
import { errorInBody, FarhandError } from "../../base/errors.ts";
import { plainHttpWarning } from "../../base/loopback.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Socket } from "../../protocol/peer.ts";
import { DialledSocket } from "./node-socket.ts";
import { agentFor } from "./outbound.ts";

const HANDSHAKE_MS = 10_000;
/** A mask hides frames from a cache on the way that could take them for HTTP. Where none can see them, it only costs a copy. */
const UNMASKED: ClientOptions = { generateMask: (mask) => void mask.fill(0) };

export function dialHub(url: URL, key: string, signal: AbortSignal, headers = {}): Promise<Socket> {
  return dial(
    url,
    {
      headers: { ...headers, authorization: `Bearer ${key}` },
      agent: agentFor(url.protocol),
      ...(plainHttpWarning(url) ? {} : UNMASKED),
    },
    `the hub at ${url.origin}`,
    signal,
  );
}

export function dialDaemon(socketPath: string, signal: AbortSignal): Promise<Socket> {
  const options = { ...UNMASKED, createConnection: () => createConnection(socketPath) };
  return dial(new URL("ws://daemon"), options, "this machine's daemon", signal);
}

function dial(url: URL, options: ClientOptions, whom: string, signal: AbortSignal): Promise<Socket> {
  const socket = new WebSocket(url, {
    ...options,
    maxPayload: LIMITS.frameBytes,
    perMessageDeflate: false,
  });
  const abandon = () => socket.terminate();
  const opened = new Promise<Socket>((resolve, reject) => {
    const unreachable = (why: string) => new FarhandError("offline", `Could not reach ${whom}: ${why}.`);
    let connection: Connection;
    const timer = setTimeout(() => {
      reject(unreachable("it did not answer"));
      abandon();
    }, HANDSHAKE_MS);
    socket.once("close", () => clearTimeout(timer));
    socket.once("upgrade", (response) => {
      connection = response.socket;
    });
    socket.once("open", () => {
      clearTimeout(timer);
      resolve(new DialledSocket(socket, connection));
    });
    socket.on("error", (error: NodeJS.ErrnoException) =>
      reject(unreachable(error.message || `${error.code}`)),
    );
    socket.once("unexpected-response", async (_request, response) => {
      reject((await errorInBody(json(response))) ?? unreachable(`it answered ${response.statusCode}`));
      abandon();
    });
  });
  signal.addEventListener("abort", abandon);
  return opened.finally(() => signal.removeEventListener("abort", abandon));
}
