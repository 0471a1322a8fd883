import type { Command } from "commander";
import { paint } from "../../present/node/paint.ts";
import { oneLine, print, printJson } from "../process/output.ts";

const COLOURS = { ok: "green", warn: "yellow", fail: "red" } as const;

export function doctorCommand(command: Command): void {
  command
    .description("Check the config, hub, clock, model, sandbox, PATH, service and Farhand's own files")
    .option("--json", "print JSON")
    .action(doctor);
}

async function doctor({ json }: { json?: boolean }): Promise<void> {
  const { runChecks } = await import("../diagnostics/checks.ts");
  const findings = await runChecks();
  if (findings.some(({ status }) => status === "fail")) process.exitCode = 1;
  if (json) return printJson(findings);
  for (const finding of findings) {
    const { status, check, message } = finding;
    print(`${paint(COLOURS[status], status.padEnd(4))}  ${check.padEnd(7)}  ${oneLine(message)}`);
    if (status !== "ok") print(`${" ".repeat(15)}${oneLine(finding.fix)}`);
  }
}
