import { isKind } from "../../base/errors.ts";
import { farhandPaths } from "../../config/paths.ts";
import { thisMachine } from "../../daemon/machine.ts";
import { paint } from "../../present/node/paint.ts";
import { type Finding, fail } from "../doctor/finding.ts";
import { checkConfig, checkPath, checkSandbox, checkService } from "../doctor/machine-checks.ts";
import { checkModel } from "../doctor/model-check.ts";
import { checkClock, checkHub } from "../doctor/remote-checks.ts";
import { oneLine, print, printJson } from "../output/terminal.ts";

const CHECKS = {
  config: checkConfig,
  hub: checkHub,
  clock: checkClock,
  model: checkModel,
  sandbox: checkSandbox,
  path: checkPath,
  service: checkService,
};

const COLOURS = { ok: "green", warn: "yellow", fail: "red" } as const;

export async function doctor({ json }: { json?: boolean }): Promise<void> {
  const machine = await thisMachine(farhandPaths());
  const findings = await Promise.all(
    Object.entries(CHECKS).map(async ([check, run]): Promise<Finding & { check: string }> => {
      try {
        return { check, ...(await run(machine)) };
      } catch (error) {
        return {
          check,
          ...fail(error, isKind(error, "config") ? "Correct that file." : "Mend that, and run this again."),
        };
      }
    }),
  );
  if (findings.some(({ status }) => status === "fail")) process.exitCode = 1;
  if (json) return printJson(findings);
  for (const finding of findings) {
    const { status, check, message } = finding;
    print(`${paint(COLOURS[status], status.padEnd(4))}  ${check.padEnd(7)}  ${oneLine(message)}`);
    if (status !== "ok") print(`${" ".repeat(15)}${oneLine(finding.fix)}`);
  }
}
