import { dirname } from "node:path";
import { json, text } from "node:stream/consumers";
import type { Command } from "commander";
import { FarhandError } from "../../base/errors.ts";
import { type Layout, ownInstallation, ownLayout } from "../../config/installation.ts";
import { DIST, readBuild } from "../../platform/build.ts";
import { createLog } from "../../platform/log.ts";
import { addMissingPackages, placeBuild, whileLocked } from "../install/builds.ts";
import { type EnrolOptions, type SetUpOptions, setUp } from "../install/set-up.ts";
import { uninstall } from "../install/uninstall.ts";
import { upgrade } from "../install/upgrader.ts";
import { labelOption } from "../parsing/labels.ts";
import { stopSignal } from "../process/lifetime.ts";
import { UpgradeUnits } from "../service/upgrade-units.ts";
import { enrolAndEnable, forgetMachine } from "./installer-account.ts";

export function uninstallCommand(command: Command): void {
  command
    .description("Remove all that the install line made here")
    .option("--yes", "go ahead; without it, only list what would go")
    .action(uninstall);
}

/** The steps that install.sh, the uninstall and the upgrade's unit run. Nobody types these. */
export function installerCommand(installer: Command): void {
  installer.command("place").action(place);
  installer
    .command("set-up")
    .requiredOption("--hub <url>")
    .requiredOption("--node <source>")
    .option("--name <hostname>")
    .addOption(labelOption())
    .option("--account <name>")
    .option("--no-service")
    .action(async (options: Omit<SetUpOptions, "key">) => {
      const [layout, key] = [requireLayout(), await text(process.stdin)];
      await whileLocked(layout, () => setUp(layout, { ...options, key }));
    });
  installer.command("enrol").action(async () => enrolAndEnable((await json(process.stdin)) as EnrolOptions));
  installer.command("forget").action(forgetMachine);
  installer.command("upgrade <state>").option("--system").action(upgradeService);
}

function upgradeService(state: string, { system = false }: { system?: boolean }): Promise<void> {
  const installation = ownInstallation();
  if (!installation)
    throw new FarhandError("unsupported", "This Farhand was not installed by the install line.");
  const stopping = new AbortController();
  void stopSignal().then(() => stopping.abort());
  return upgrade(installation, new UpgradeUnits(system), {
    state,
    log: createLog("upgrade"),
    signal: stopping.signal,
  });
}

/** Completes the staged build that this runs from, and moves it into its place. */
async function place(): Promise<void> {
  const [layout, build, staged] = [requireLayout(), readBuild(DIST), dirname(DIST)];
  if (!build) throw new FarhandError("invalid", `${DIST} has no build.json.`);
  await addMissingPackages(staged, build);
  await whileLocked(layout, () => placeBuild(layout, staged, build.id));
}

function requireLayout(): Layout {
  const layout = ownLayout();
  if (layout) return layout;
  throw new FarhandError("unsupported", "This is a step of the hub's install.sh, and runs only from there.");
}
