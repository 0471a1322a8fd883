import { spawnSync } from "node:child_process";
import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch, writeFiles } from "../../test/support/scratch.ts";

const ROOT = join(import.meta.dirname, "../..");

test("a socket method without a whole access rule fails to compile, in every table", () => {
  const folder = scratch({
    "tsconfig.json": JSON.stringify({
      extends: join(ROOT, "tsconfig.json"),
      include: ["protocol/methods.ts"],
    }),
  });
  for (const part of ["base", "protocol"])
    cpSync(join(ROOT, "src", part), join(folder, part), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  const schemas = "params: z.object({}), result: z.object({})";
  const added = `
    "no.rule": { ${schemas} },
    "half.rule": { access: { permission: "run", grant: false, guest: "never" }, ${schemas} },`;
  let tables = 0;
  for (const file of ["protocol/methods.ts", "protocol/machine-methods.ts", "protocol/terminal.ts"]) {
    const source = readFileSync(join(folder, file), "utf8");
    const changed = source.replace(
      /^export const \w+_METHODS = \{$/gm,
      (start) => start + added.replaceAll("rule", `rule${++tables}`),
    );
    writeFiles(folder, { [file]: changed });
  }

  const { stdout } = spawnSync(join(ROOT, "node_modules/.bin/tsc"), ["-p", "."], {
    cwd: folder,
    encoding: "utf8",
  });
  const refused = [...stdout.matchAll(/^(\S+)\((\d+),\d+\): error/gm)].map(
    ([, file, line]) => readFileSync(join(folder, file), "utf8").split("\n")[line - 1],
  );
  expect(tables).toBe(5);
  for (let table = 1; table <= tables; table++) {
    expect(refused).toContainEqual(expect.stringContaining(`"no.rule${table}"`));
    expect(refused).toContainEqual(expect.stringContaining(`"half.rule${table}"`));
  }
});
