import { statSync } from "node:fs";
import type { PromptFacts } from "../agent/prompt.ts";
import { readText } from "../platform/files.ts";
import { accountName, describeSystem } from "../platform/system.ts";
import { decide } from "../policy/decide.ts";
import type { Situation } from "../policy/types.ts";
import { FarhandError } from "../protocol/errors.ts";
import { locatePath } from "./gate/policy.ts";
import type { ThisMachine } from "./machine.ts";

const MAX_INSTRUCTION_BYTES = 100_000;

export function promptFacts(machine: ThisMachine, situation: Situation): PromptFacts {
  // A project's AGENTS.md can be a link to anything, so it is read like any other file: through the gate.
  const project = locatePath("read", "AGENTS.md", situation.directory);
  const policy = machine.policy();
  const readable = decide({ tool: "read_file", accesses: [project] }, situation, policy).decision === "allow";
  return {
    hostname: machine.hostname(),
    os: `${describeSystem()}, ${process.arch}`,
    account: accountName(),
    directory: situation.directory,
    sandbox: policy.sandbox === "working",
    machineInstructions: readInstructions(machine.paths.instructions),
    projectInstructions: readable ? readInstructions(project.path) : undefined,
  };
}

function readInstructions(path: string): string | undefined {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found?.isFile()) return undefined;
  if (found.size <= MAX_INSTRUCTION_BYTES) return readText(path)?.replaceAll("\r\n", "\n");
  throw new FarhandError(
    "too_large",
    `${path} is over 100 kB, and it goes into every model call. Shorten it.`,
  );
}
