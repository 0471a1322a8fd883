import { InvalidArgumentError, Option } from "commander";
import { LabelPart } from "../../protocol/records.ts";

export function labelOption(): Option {
  return new Option("--label <key=value>", "a label for this machine; repeat for more").argParser(addLabels);
}

function addLabels(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const pairs = text.split(",").map((pair) => pair.split("=").map((part) => part.trim().toLowerCase()));
  if (pairs.every((pair) => pair.length === 2 && pair.every((part) => LabelPart.safeParse(part).success)))
    return { ...earlier, ...Object.fromEntries(pairs) };
  throw new InvalidArgumentError("Expected KEY=VALUE, each of letters, digits and . _ : / -");
}
