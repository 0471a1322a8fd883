import { join } from "node:path";
import { build } from "vite";
import { expect, test } from "vitest";

const configFile = join(import.meta.dirname, "../../vite.config.ts");

/** Bundles an expression that uses zod, as the app is bundled, and gives its value. */
async function evaluate(expression) {
  const input = join(import.meta.dirname, "probe.js");
  const probe = {
    name: "probe",
    resolveId: (id) => (id === input ? id : null),
    load: (id) => (id === input ? `import * as z from "zod"; report(${expression});` : null),
  };
  const { output } = await build({
    configFile,
    logLevel: "silent",
    plugins: [probe],
    build: { write: false, rolldownOptions: { input } },
  });
  return new Promise((report) => new Function("report", output[0].code)(report));
}

test("a schema still validates once its JSON Schema code is cut", async () => {
  expect(await evaluate('z.string()["~standard"].validate("a")')).toEqual({ value: "a" });
});

test.each(["z.toJSONSchema(z.string())", "z.string().toJSONSchema()"])(
  "the build refuses %s",
  async (use) => {
    await expect(evaluate(use)).rejects.toThrow("makes JSON Schema");
  },
);
