import { join } from "node:path";
import type { Command } from "commander";
import { FarhandError } from "../../../base/errors.ts";
import { absolutePath, farhandPaths } from "../../../config/paths.ts";
import { realPath } from "../../../platform/files.ts";
import { subjectOfTool } from "../../../policy/rule-grammar.ts";
import { RIGHTS } from "../../../present/cards.ts";
import { paint } from "../../../present/node/paint.ts";
import { plainText } from "../../../present/text.ts";
import type { Role } from "../../../protocol/events.ts";
import { type Effect, MODES, type Mode } from "../../../protocol/policy.ts";
import { modeOption, withJsonOption } from "../../parsing/options.ts";
import { oneOf } from "../../parsing/values.ts";
import { print, printJson, remark } from "../../process/output.ts";

interface Options {
  as: Role;
  mode?: Mode;
  dir?: string;
  unconfined?: boolean;
  unattended?: boolean;
  json?: boolean;
}

const COLOURS = { allow: "green", ask: "yellow", deny: "red" } as const;

export function checkCommand(command: Command): void {
  command
    .arguments("<tool> [argument...]")
    .description("Say how a call would be judged, and run nothing")
    .option("--as <caller>", "local, owner or other", oneOf(["local", "owner", "other"]), "local")
    .addOption(modeOption(`the session's mode: ${MODES.join(", ")}`))
    .option("--dir <dir>", "the session's directory (default: here, or for a remote caller the first root)")
    .option("--unconfined", "as when the agent asks to leave the sandbox")
    .option("--unattended", "as for a schedule or a trigger");
  withJsonOption(command).action((tool, words, options) => check(tool, words.join(" "), options));
}

/** Judges a call exactly as the daemon would, and runs nothing. */
async function check(tool: string, argument: string, options: Options): Promise<void> {
  const { judge, locateEffect } = await import("../../../daemon/gate/judge.ts");
  const { thisMachine, whyUnconfined } = await import("../../../daemon/machine/machine.ts");
  const machine = await thisMachine(farhandPaths());
  await machine.probe();
  const policy = machine.policy();
  const role = options.as;
  const usual = role === "local" ? "." : (policy.remote.roots[0] ?? ".");
  const directory = realPath(absolutePath(options.dir ?? usual));
  const situation = {
    role,
    approver: role !== "other",
    unattended: options.unattended,
    mode: options.mode ?? machine.config().mode,
    directory,
    ownFiles: join(machine.paths.sessionFiles, "none"),
  };
  const accesses = effectsOf(tool, argument, options).map((effect) => locateEffect(effect, directory));
  const { decision, source, reason, forApprover, run } = (await judge({ tool, accesses }, situation, policy))
    .decision;
  const confinement = decision === "ask" ? run?.approved : run?.confinement;

  if (options.json) return printJson({ decision, source, reason, for_approver: forApprover, confinement });
  print(`${paint(COLOURS[decision], decision)} (${source}): ${plainText(reason)}`);
  if (confinement) print(`${decision === "ask" ? "Once approved, it" : "It"} runs ${RIGHTS[confinement]}.`);
  const why = run && whyUnconfined(machine);
  if (why) remark(`Commands are not confined here: ${why}.`);
}

function effectsOf(tool: string, argument: string, { unconfined }: Options): Effect[] {
  const subject = subjectOfTool(tool);
  if (subject === "free") return [];
  if (argument === "" || subject === "nothing") {
    throw new FarhandError(
      "invalid",
      "Name a tool, and then the path, command or host that it would be given.",
    );
  }
  switch (subject) {
    case "read":
      return [{ kind: "read", path: argument, names: tool === "list_dir" || tool === "glob" }];
    case "write":
      return [
        { kind: "write", path: argument },
        ...(tool === "file_edit" ? [{ kind: "read", path: argument } as const] : []),
      ];
    case "command":
      return [{ kind: "command", command: argument, unconfined }];
    case "web":
    case "mcp":
      return [{ kind: subject, target: argument }];
    case "host":
      return [{ kind: "dispatch", host: argument }];
    case "operation": {
      const [, operation, host] = /^(\w+):(.+)$/.exec(argument) ?? [];
      if (host) return [{ kind: "dispatch", operation, host }];
      throw new FarhandError("invalid", `${tool} takes OPERATION:HOST, such as exec:web-1.`);
    }
  }
}
