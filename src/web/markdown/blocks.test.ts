import { expect, test } from "vitest";
import { blocksOf } from "./blocks.ts";

test("Markdown is cut only where each part reads the same alone", () => {
  const list = "1. one\n\n   more\n\n2. two\n";
  const code = "````md\n```\n\ninner\n```\n\n````\n";
  expect(blocksOf(`${list}\n${code}\nend`)).toEqual([list, code, "end"]);
  expect(blocksOf("see [it]\n\n[it]: http://example.com")).toHaveLength(1);
  expect(blocksOf("```\nstill open\n\nand going")).toHaveLength(1);
});
