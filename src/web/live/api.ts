import * as z from "zod";
import { type HubRequest, requestHub } from "../../client/hub-http.ts";
import { FarhandError } from "../../protocol/errors.ts";
import {
  Account,
  CSRF_HEADER,
  EnrolmentKey,
  type NewModel,
  type ProviderAccess,
  ROUTES,
} from "../../protocol/http.ts";
import type { Socket } from "../../protocol/peer.ts";

const Nothing = z.object({});

export function fetchAccount(): Promise<Account> {
  return requestHub(urlOf(ROUTES.session), { answer: Account });
}

export function signIn(key: string): Promise<Account> {
  return requestHub(urlOf(ROUTES.session), { method: "POST", body: { key }, answer: Account });
}

export function signOut(account: Account) {
  return change(account, ROUTES.session, { method: "DELETE", answer: Nothing });
}

export function createEnrolmentKey(account: Account): Promise<EnrolmentKey> {
  return change(account, ROUTES.enrolmentKeys, { answer: EnrolmentKey });
}

export function listModelChoices(account: Account, body: ProviderAccess): Promise<string[]> {
  return change(account, ROUTES.modelChoices, { body, answer: z.array(z.string()) });
}

export function addModel(account: Account, body: NewModel) {
  return change(account, ROUTES.models, { body, answer: Nothing });
}

export async function dialHub(signal: AbortSignal): Promise<Socket> {
  const socket = new WebSocket(urlOf(ROUTES.windowSocket).href.replace(/^http/, "ws"));
  const abandon = () => socket.close();
  signal.addEventListener("abort", abandon);
  const opened = await new Promise<boolean>((resolve) => {
    socket.addEventListener("open", () => resolve(true));
    socket.addEventListener("close", () => resolve(false));
  });
  signal.removeEventListener("abort", abandon);
  if (opened) return socket;
  // A browser never says why a socket failed. A plain request does, if the reason is the sign-in.
  await fetchAccount();
  throw new FarhandError(
    "offline",
    "The hub answers, but not on its WebSocket. Does its proxy pass upgrades on?",
  );
}

function change<T>({ csrf = "" }: Account, route: string, request: HubRequest<T>): Promise<T> {
  return requestHub(urlOf(route), { method: "POST", headers: { [CSRF_HEADER]: csrf }, ...request });
}

function urlOf(route: string): URL {
  return new URL(route, document.baseURI);
}
