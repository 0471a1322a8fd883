// Draws the app's icons from the logo. Run it after changing that: node scripts/icons.js /usr/bin/chromium
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";

const web = join(import.meta.dirname, "../src/web");
const logo = readFileSync(join(web, "ui/logo.svg"), "utf8");

/** The system cuts its own shape out of these, so the colour runs to the edge. */
const FULL_BLEED = "rect { rx: 0; x: -50%; y: -50%; width: 200%; height: 200% } svg { overflow: visible }";
const ICONS = {
  "icon-192": [192, ""],
  "icon-512": [512, ""],
  "icon-maskable": [512, `${FULL_BLEED} svg { scale: 0.8 }`],
  "apple-touch-icon": [180, FULL_BLEED],
  // Android's status bar shows only the outline of what is opaque.
  badge: [96, "rect { display: none } svg { scale: 1.3 }"],
};

const browser = await chromium.launch({ executablePath: process.argv[2] });
for (const [name, [size, style]] of Object.entries(ICONS)) {
  const page = await browser.newPage({ viewport: { width: size, height: size } });
  await page.setContent(
    `<style>body { margin: 0; overflow: hidden } svg { display: block } ${style}</style>${logo}`,
  );
  await page.screenshot({ path: join(web, "public", `${name}.png`), omitBackground: true });
}
await browser.close();
