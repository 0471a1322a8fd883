import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../../../test/support/scratch.ts";
import { probeSandbox } from "./bubblewrap.ts";

test("where no sandbox works, the probe says why", async () => {
  const folder = scratch({
    bwrap: "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n",
  });
  chmodSync(join(folder, "bwrap"), 0o755);
  expect(await probeSandbox("linux", [folder])).toMatch(/installed but fails: .*forbid user namespaces/);
  expect(await probeSandbox("linux", [scratch()])).toBe("bubblewrap is not installed");
  expect(await probeSandbox("darwin")).toBe("there is no sandbox on macOS");
});
