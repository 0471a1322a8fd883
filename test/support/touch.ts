import { expect } from "vitest";

export const PHONE = { viewport: { width: 390, height: 800 }, hasTouch: true, isMobile: true };

/** Fails on any control under 44 px, but for a link inside a sentence, and if the page is wider than the screen. */
export async function expectTouchable(page) {
  const small = await page.evaluate(() =>
    [
      ...document.querySelectorAll(
        "a, button, select, summary, textarea, input, [role=menuitem], [role=option]",
      ),
    ]
      .filter((control) => control.checkVisibility() && !control.closest(".xterm, p a"))
      .flatMap((control) => {
        const { width, height } = (control.closest("label") ?? control).getBoundingClientRect();
        return Math.round(Math.min(width, height)) < 44
          ? `${width}x${height} ${control.outerHTML.slice(0, 200)}`
          : [];
      }),
  );
  expect.soft(small, page.url()).toEqual([]);
  expect
    .soft(await page.evaluate(() => document.documentElement.scrollWidth), page.url())
    .toBe(PHONE.viewport.width);
}
