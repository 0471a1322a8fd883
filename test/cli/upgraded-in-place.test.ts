import { cpSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, inject, test } from "vitest";
import { newHost } from "../support/host.ts";
import { scratch } from "../support/scratch.ts";

const built = () => dirname(inject("farhand"));

test("a process that needs a library which an upgrade has replaced says to restart it", async () => {
  const copy = scratch();
  for (const name of ["farhand.js", "main.js", "package.json", "libraries"])
    cpSync(join(built(), name), join(copy, name), { recursive: true });
  symlinkSync(join(import.meta.dirname, "../../node_modules"), join(copy, "node_modules"));
  const library = readdirSync(join(copy, "libraries")).find((name) => /^kysely\.\w{12}\.js$/.test(name));
  rmSync(join(copy, "libraries", library));
  const host = newHost();
  host.farhand[1] = join(copy, "farhand.js");
  const { code, stderr } = await host.run("hub", "user", "list");
  expect(code).toBe(1);
  expect(stderr).toContain("Farhand was upgraded or removed while it was running. Restart it");
});

test("the supervisor's script holds no zod, which would slow its start", () => {
  expect(readFileSync(join(built(), "supervise.js"), "utf8").includes("ZodError")).toBe(false);
});
