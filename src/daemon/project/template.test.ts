import { expect, test } from "vitest";
import { fillTemplate } from "./template.ts";

test.for([
  ["a span", "Use `awk '{print $2, $1}'`."],
  ["a span with a backtick in it", "Use ``a ` $2``."],
  ["a fence", "```sql\nSELECT 1\n\nLIMIT $2 -- \\$5\n```"],
  ["a fence in a list", "1. Run:\n   ~~~\n   echo $2\n   ~~~"],
  ["a fence in a fence", "````\n```\n$2\n```\n$2\n````"],
  ["an indented block", "Run:\n\n    echo $2\n\n    echo $1"],
  ["amounts", "It costs $100, $1.50 or $2,000."],
])("%s keeps its dollars, and the prose around it is filled", ([, text]) => {
  expect(fillTemplate(`Check $1.\n${text}\n\nThen $2.`, "a b")).toBe(`Check a.\n${text}\n\nThen b.`);
});

test.for([
  ["Pay \\$5 to $1, not \\$ARGUMENTS.", "Pay $5 to a, not $ARGUMENTS."],
  ["Run `gh issue view $ARGUMENTS`.", "Run `gh issue view a b`."],
  ["A stray ` and $1.\n\nAnother ` here.", "A stray ` and a.\n\nAnother ` here."],
  ["- Deploy\n\n    to $1", "- Deploy\n\n    to a"],
  ["```\necho $1", "```\necho $1\n\na b"],
  ["Deploy $1 with `ship $2`.", "Deploy a with `ship $2`.\n\na b"],
])("%j with two words gives %j", ([template, filled]) => {
  expect(fillTemplate(template, "a b")).toBe(filled);
});
