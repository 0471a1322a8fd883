import { FarhandError, messageOf } from "../../base/errors.ts";
import type { Account } from "../../protocol/http.ts";
import { BrowserKeys } from "../../protocol/routes/account.ts";
import { request } from "../data/api.ts";

/** The storage key for the id of whoever turned push on here, so that the next person at this browser doesn't inherit it. */
const OWNER = `farhand.push ${document.baseURI}`;

export type PushState = "on" | "off" | "blocked" | "insecure" | "unsupported";

export function pushObstacle(): PushState | undefined {
  if (!isSecureContext) return "insecure";
  if (!("serviceWorker" in navigator && "PushManager" in window && "Notification" in window))
    return "unsupported";
  return Notification.permission === "denied" ? "blocked" : undefined;
}

export async function turnOn(account: Account): Promise<PushState> {
  // Safari asks only if this is the first thing that a click does.
  if ((await Notification.requestPermission()) !== "granted") return pushObstacle() ?? "off";
  await subscribe(account);
  localStorage.setItem(OWNER, account.user.id);
  return "on";
}

export async function turnOff(account: Account): Promise<PushState> {
  await request("push.unsubscribe", {}, account);
  localStorage.removeItem(OWNER);
  await (await (await registerWorker()).pushManager.getSubscription())?.unsubscribe();
  return "off";
}

/** The hub forgets a subscription with its sign-in, as on a switch of workspace. This hands it over again. */
export async function resumePush(known?: Account): Promise<PushState> {
  const owner = localStorage.getItem(OWNER);
  if (pushObstacle() || !owner || Notification.permission !== "granted") return pushObstacle() ?? "off";
  const account = known ?? (await request("session.get", {}));
  if (account.user.id !== owner) return "off";
  await subscribe(account);
  return "on";
}

async function subscribe(account: Account): Promise<void> {
  const [{ key, endpoint }, { pushManager }] = await Promise.all([request("push.get", {}), registerWorker()]);
  const held = await pushManager.getSubscription();
  if (held && !isFor(key, held)) await held.unsubscribe();
  else if (held?.endpoint === endpoint) return;
  const made = await pushManager
    .subscribe({ userVisibleOnly: true, applicationServerKey: key })
    .catch((cause) => {
      const message = `This browser could not register with its push service: ${messageOf(cause)}`;
      throw new FarhandError("offline", message, { cause });
    });
  const keys = BrowserKeys.parse(made.toJSON().keys);
  await request("push.subscribe", { endpoint: made.endpoint, keys }, account);
}

function isFor(key: string, { options }: PushSubscription): boolean {
  const held = String.fromCharCode(...new Uint8Array(options.applicationServerKey ?? new ArrayBuffer(0)));
  return held === atob(key.replaceAll("-", "+").replaceAll("_", "/"));
}

/** Registers the service worker, and resolves once it is active. Registering again changes nothing. */
export async function registerWorker(): Promise<ServiceWorkerRegistration> {
  await navigator.serviceWorker.register(new URL("service-worker.js", document.baseURI));
  return navigator.serviceWorker.ready;
}
