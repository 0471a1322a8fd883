import { expect, test } from "vitest";
import { startSandboxed } from "../support/sandboxed.ts";

test("a sandbox that is turned on while the daemon runs confines the next command", async (context) => {
  const { machine, denying } = await startSandboxed(context, { config: { sandbox: "off" } });
  machine.configure({ sandbox: "auto" });
  expect(await denying("echo hello")).toMatchObject([{ output: "hello\n", confinement: "read-only" }]);
});
