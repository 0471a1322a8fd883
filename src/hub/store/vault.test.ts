import { expect, test } from "vitest";
import { scratch } from "../../../test/support/scratch.ts";
import { openVault } from "./vault.ts";

test("what another secret has sealed is refused, and the error blames nothing else", () => {
  const [old, vault] = [0, 1].map(() =>
    openVault({ hubSecret: `${scratch()}/secret.json` }, { shared: false }),
  );
  const sealed = old.seal("uptime");
  expect(() => vault.open(sealed)).toThrow(/^This was stored with another secret(?!.*provider)/);
  expect(() => vault.open(sealed, "A provider's key")).toThrow("A provider's key was stored with another");
});
