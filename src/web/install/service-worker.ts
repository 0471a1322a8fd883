/// <reference lib="webworker" />
import type { Note } from "../../protocol/routes/push.ts";
import { offlinePage } from "./offline-page.ts";

declare const self: ServiceWorkerGlobalScope;

/** What a proxy answers while the hub is down. */
const GATEWAY_FAILURES = [502, 503, 504];
const { scope } = self.registration;

// It stores nothing, so a new version can take over at once.
self.addEventListener("install", () => void self.skipWaiting());
self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));

self.addEventListener("fetch", (event) => {
  const { request } = event;
  // Single sign-on and downloads navigate to the API, and are left to the browser.
  if (request.mode !== "navigate" || request.method !== "GET" || request.url.startsWith(`${scope}api/`))
    return;
  event.respondWith(
    fetch(request).then(
      (answer) => (GATEWAY_FAILURES.includes(answer.status) ? offlinePage() : answer),
      offlinePage,
    ),
  );
});

self.addEventListener("push", (event) => {
  if (event.data) event.waitUntil(show(event.data.json()));
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(openPage(event.notification.data));
});

async function show({ title, body, page, tag }: Note): Promise<void> {
  const { registration } = self;
  const watched = (await appWindows()).some(({ focused }) => focused);
  if (watched && !(await mustShowEveryPush())) return;
  const look = { icon: `${scope}icon-192.png`, badge: `${scope}badge.png` };
  // Without `renotify`, a second card would replace the first in silence.
  const sound = watched ? { silent: true } : { renotify: true };
  await registration.showNotification(title, { body, tag, data: page, ...look, ...sound });
  if (watched) for (const shown of await registration.getNotifications({ tag })) shown.close();
}

/** Safari ends a subscription whose pushes show nothing. */
async function mustShowEveryPush(): Promise<boolean> {
  const subscription = await self.registration.pushManager.getSubscription();
  return subscription !== null && new URL(subscription.endpoint).hostname.endsWith(".push.apple.com");
}

async function openPage(page: string): Promise<void> {
  const wanted = new URL(page, scope).href;
  const url = wanted.startsWith(scope) ? wanted : scope;
  const windows = await appWindows();
  const open = windows.find((window) => window.url === url) ?? windows[0];
  if (!open) return void (await self.clients.openWindow(url));
  // Only a window that this worker controls can be steered, which one is not after a hard reload.
  const steered = open.url === url || open.navigate(url).catch(() => self.clients.openWindow(url));
  await Promise.all([open.focus(), steered]);
}

/** The most recently focused comes first. Other apps may share the origin. */
async function appWindows(): Promise<WindowClient[]> {
  const all = await self.clients.matchAll({ type: "window", includeUncontrolled: true });
  return all.filter(({ url }) => url.startsWith(scope));
}
