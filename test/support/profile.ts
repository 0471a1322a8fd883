import { chromium } from "playwright-core";
import { expect } from "vitest";
import { needChromium, watchForErrors } from "./browser.ts";
import { scratch } from "./scratch.ts";

/** A name that is not a secure context, as a host on a LAN is. It leads to loopback, and no other name resolves. */
export const LAN_NAME = "hub.lan.test";

/** Real Chromium with a profile on disk: a private window can't install an app. An uncaught error fails the test. */
export async function startProfile(testContext, options = {}) {
  const context = await chromium.launchPersistentContext(scratch(), {
    executablePath: needChromium(testContext),
    args: [`--host-resolver-rules=MAP ${LAN_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`],
    ...options,
  });
  return { context, errors: watchForErrors(context), page: context.pages()[0] };
}

/** Waits until the service worker controls the page. */
export function controlled(page) {
  return expect.poll(() => page.evaluate(() => navigator.serviceWorker.controller?.state)).toBe("activated");
}
