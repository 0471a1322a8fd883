import { realpathSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratch } from "../../test/support/scratch.ts";
import { peoplesHomes } from "./system.ts";

test("this account's home is never a remembered one", () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  const [first, second] = [scratch(), scratch()].map((folder) => realpathSync(folder));
  vi.stubEnv("HOME", first);
  expect(peoplesHomes()).toContain(first);
  vi.stubEnv("HOME", second);
  expect(peoplesHomes()).toContain(second);
  expect(peoplesHomes()).not.toContain(first);
});
