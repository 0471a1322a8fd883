import { WebSocket } from "ws";

/** The status that a WebSocket handshake gets. */
export function handshake(hub, route, headers) {
  const socket = new WebSocket(new URL(route, hub.url), { headers });
  socket.on("error", () => undefined);
  const opened = new Promise((resolve) => {
    socket.on("open", () => resolve(101));
    socket.on("unexpected-response", (_request, response) => resolve(response.statusCode));
  });
  return opened.finally(() => socket.terminate());
}
