import axe from "axe-core";
import { expect } from "vitest";

/** Fails on any violation that axe calls serious or critical, in both themes. */
export async function expectAccessible(page) {
  await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    const violations = await page.evaluate(async () => {
      // Colours are judged once they have finished changing with the theme.
      for (const animation of document.getAnimations())
        if (animation instanceof CSSTransition) animation.finish();
      return (await window.axe.run({ resultTypes: ["violations"] })).violations;
    });
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    const found = serious.flatMap(({ id, nodes }) =>
      nodes.map(({ html, failureSummary }) => `${id}: ${html.slice(0, 200)} ${failureSummary}`),
    );
    expect(found, `${page.url()}, ${colorScheme}`).toEqual([]);
  }
}
