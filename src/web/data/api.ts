import { FarhandError } from "../../base/errors.ts";
import { callHub, routeUrl } from "../../client/hub-api.ts";
import { type Account, CSRF_HEADER } from "../../protocol/http.ts";
import type { Socket } from "../../protocol/peer.ts";
import type { Input, Output, RouteName } from "../../protocol/routes/table.ts";
import { forgetDrafts } from "./drafts.ts";

/** Calls one of the hub's routes. One that changes something needs the `account`, for its CSRF token. */
export function request<Name extends RouteName>(
  name: Name,
  input: Input<Name>,
  account?: Account,
): Promise<Output<Name>> {
  return callHub(document.baseURI, name, input, { headers: { [CSRF_HEADER]: account?.csrf ?? "" } });
}

export function urlOf<Name extends RouteName>(name: Name, input: Input<Name>): string {
  return routeUrl(document.baseURI, name, input).href;
}

export async function dialHub(signal: AbortSignal): Promise<Socket> {
  const socket = new WebSocket(urlOf("socket.window", {}).replace(/^http/, "ws"));
  socket.binaryType = "arraybuffer";
  const abandon = () => socket.close();
  signal.addEventListener("abort", abandon);
  const opened = await new Promise<boolean>((resolve) => {
    socket.addEventListener("open", () => resolve(true));
    socket.addEventListener("close", () => resolve(false));
  });
  signal.removeEventListener("abort", abandon);
  if (opened) return socket;
  // A browser never says why a socket failed. An HTTP request throws the reason, if it is the sign-in.
  await request("session.get", {});
  throw new FarhandError(
    "offline",
    "The hub answers, but not on its WebSocket. Does its proxy pass upgrades on?",
  );
}

/** Reloads the app, which leaves nothing of the last sign-in in the tab: no cache, and no unsent message. */
export function restart(url = document.baseURI): void {
  sessionStorage.clear();
  location.assign(url);
}

/** Ends this browser's sign-in, or all of the person's, and forgets their drafts. */
export async function signOut(route: "session.end" | "session.endAll", account: Account): Promise<void> {
  await request(route, {}, account);
  await forgetDrafts();
  restart();
}
