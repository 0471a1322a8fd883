import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import type { PromptFacts } from "../agent/prompt.ts";
import { FarhandError } from "../base/errors.ts";
import { readBytes } from "../platform/files.ts";
import { describeSudo } from "../platform/processes/sudo.ts";
import { accountName, describeSystem } from "../platform/system.ts";
import { decide } from "../policy/decide/decide.ts";
import { gate } from "../policy/decide/steps.ts";
import type { Situation } from "../policy/types.ts";
import { decodeFile, NOT_UTF8, withRemark } from "../tools/output/text.ts";
import { locatePath } from "./gate/policy.ts";
import type { ThisMachine } from "./machine.ts";

const MAX_INSTRUCTION_BYTES = 100_000;

export async function promptFacts(machine: ThisMachine, situation: Situation): Promise<PromptFacts> {
  const name = existsSync(join(situation.directory, "AGENTS.md")) ? "AGENTS.md" : "CLAUDE.md";
  // A project's instructions can be a link to anything, so they are read like any other file: through the gate.
  const project = locatePath("read", name, situation.directory);
  const policy = machine.policy();
  const readable = decide({ tool: "read_file", accesses: [project] }, situation, policy).decision === "allow";
  const unmatched = gate(situation, policy)?.decision;
  return {
    hostname: machine.hostname(),
    os: `${describeSystem()}, ${process.arch}`,
    account: accountName(),
    directory: situation.directory,
    sandbox: policy.sandbox === "working",
    limits: situation.role === "local" ? undefined : policy.remote,
    unmatched: unmatched === "allow" ? undefined : unmatched,
    machineInstructions: machineInstructions(machine),
    projectInstructions: readable ? readInstructions(project.path) : undefined,
    sudo: await describeSudo(),
  };
}

export function machineInstructions({ paths }: ThisMachine): string | undefined {
  return readInstructions(paths.instructions);
}

function readInstructions(path: string): string | undefined {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found?.isFile()) return undefined;
  if (found.size > MAX_INSTRUCTION_BYTES) {
    const message = `${path} is over 100 kB, and it goes into every model call. Shorten it.`;
    throw new FarhandError("too_large", message);
  }
  const { text, lossy } = decodeFile(readBytes(path) ?? Buffer.alloc(0));
  return lossy ? withRemark(text, NOT_UTF8) : text;
}
