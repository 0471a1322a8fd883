/// <reference lib="webworker" />
import type { Note } from "../../protocol/routes/account.ts";

declare const self: ServiceWorkerGlobalScope;

/** What a proxy answers while the hub is down. */
const GATEWAY_FAILURES = [502, 503, 504];
const RETRY_SECONDS = 10;
const { scope } = self.registration;

// The worker stores nothing, so a new version can take over at once.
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

/** This app's browser windows, the most recently focused first. Other apps may share the origin. */
async function appWindows(): Promise<WindowClient[]> {
  const all = await self.clients.matchAll({ type: "window", includeUncontrolled: true });
  return all.filter(({ url }) => url.startsWith(scope));
}

/** The offline page is built here, so that the service worker needs no cache at all. */
function offlinePage(): Response {
  const nonce = crypto.randomUUID();
  const page = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Farhand</title>
<style nonce="${nonce}">
  :root { color-scheme: light dark; background: light-dark(#fff, #121316); color: light-dark(#1a1c21, #e7e8ec) }
  body { display: grid; place-items: center; height: 100dvh; margin: 0; font: 14px/1.6 system-ui, sans-serif }
  main { max-width: 24rem; padding: 1.5rem; text-align: center }
  h1 { margin: 0; font-size: 16px; font-weight: 600 }
  p { margin: 0.5rem 0 1rem; color: light-dark(#62666f, #979ba6) }
  a { padding: 7px 12px; border: 1px solid light-dark(#e2e3e8, #2b2d33); border-radius: 6px; color: inherit; font-size: 13px; font-weight: 500; text-decoration: none }
</style>
<main>
  <h1>The hub is out of reach</h1>
  <p>Work on your machines goes on. This page tries again by itself.</p>
  <a href="">Try now</a>
</main>`;
  return new Response(page, {
    status: 503,
    headers: {
      "content-type": "text/html; charset=utf-8",
      "content-security-policy": `default-src 'none'; style-src 'nonce-${nonce}'; frame-ancestors 'none'`,
      refresh: String(RETRY_SECONDS),
    },
  });
}
