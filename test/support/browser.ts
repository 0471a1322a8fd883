import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { findProgram, needProgram } from "./programs.ts";

/** One for all the tests of this process, and it ends with it. Each test gets a context of its own. */
let launched;

export const needChromium = (testContext) =>
  needProgram(testContext, "chromium", "chromium-browser", "google-chrome");

/** Gives the list of a context's errors, which must be empty when the test ends. */
export function watchForErrors(context) {
  context.setDefaultTimeout(20_000);
  const errors = [];
  context.on("weberror", (thrown) => errors.push(thrown.error().message));
  context.on("console", (line) => /Content Security Policy/.test(line.text()) && errors.push(line.text()));
  onTestFinished(async () => {
    await context.close();
    expect(errors).toEqual([]);
  });
  return errors;
}

/** Real Chromium. An error that any of its pages throws fails the test. */
export async function startBrowser(testContext, options = {}) {
  // The headless shell is the same engine without the browser's own windows, at a fraction of the cost.
  const executablePath = findProgram("chromium-headless-shell") ?? needChromium(testContext);
  launched ??= chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-software-rasterizer"] });
  const browser = await launched;
  const context = await browser.newContext({
    permissions: ["clipboard-read", "clipboard-write"],
    // With no GPU, drawing a spinner would take most of a core.
    reducedMotion: "reduce",
    ...options,
  });
  watchForErrors(context);
  return {
    async open(url) {
      const page = await context.newPage();
      await page.goto(url);
      return page;
    },
  };
}

export async function signIn(page, key) {
  await page.getByRole("button", { name: "Use an API key" }).click();
  await page.getByLabel("API key").fill(key);
  await page.getByRole("button", { name: "Sign in" }).click();
}

export async function say(page, text) {
  const box = page.getByRole("textbox", { name: "Message" });
  await box.fill(text);
  await box.press("Enter");
}

export function replies(page) {
  return page.getByRole("article", { name: "Reply" }).allTextContents();
}

export async function chooseForChat(page, item) {
  await page.getByRole("button", { name: "Actions for this chat" }).click();
  await page.getByRole("menuitem", { name: item }).click();
}

/** Stops the page's clock, so that a press comes a known time after a change, however slow the test is. */
export async function holdClock(page) {
  await page.evaluate(() => {
    const running = performance.now;
    let now = performance.now();
    window.release = () => Object.assign(performance, { now: running });
    performance.now = () => now;
    window.pass = (ms) => (now += ms);
  });
  return {
    pass: (ms) =>
      page.evaluate(async (ms) => {
        await new Promise(requestAnimationFrame);
        window.pass(ms);
        await new Promise(requestAnimationFrame);
      }, ms),
    release: () => page.evaluate(() => void window.release()),
  };
}
