import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { whyUnconfined } from "../../daemon/gate/policy.ts";
import type { ThisMachine } from "../../daemon/machine.ts";
import { realPath } from "../../platform/files.ts";
import { directoryRefusal } from "../../policy/limits.ts";
import { keyWarnings } from "../service/environment-file.ts";
import { launchd } from "../service/launchd.ts";
import { linkStatus } from "../service/link-status.ts";
import { systemd } from "../service/systemd.ts";
import { type Finding, fail, ok, warn } from "./finding.ts";

export function checkConfig(machine: ThisMachine): Finding {
  const policy = machine.policy();
  const { enabled, roots } = policy.remote;
  if (policy.loadError) return fail(policy.loadError, "Correct that line. Until then no work is taken.");
  const enable = 'Run "farhand remote enable --root DIR".';
  if (!enabled) {
    return machine.credentials()?.machine
      ? warn("This machine is enrolled, and takes no remote work.", enable)
      : ok("The settings and the rules are valid.");
  }
  if (roots.length === 0) return fail("Remote work is on, and remote.roots is empty.", enable);
  const missing = roots.find((root) => !existsSync(root));
  if (missing)
    return fail(`The root ${missing} does not exist.`, `Make it, or take it out of ${machine.paths.config}.`);
  const untrusted = roots.find((root) => directoryRefusal(root, "owner", policy));
  return untrusted
    ? warn(
        `The root ${untrusted} is not trusted, so no chat can start there.`,
        `Run "farhand trust ${untrusted}".`,
      )
    : ok(`Remote callers can work in ${roots.join(", ")}.`);
}

export function checkSandbox(machine: ThisMachine): Finding {
  const why = whyUnconfined(machine);
  if (!why) return ok("It works.");
  const { sandbox } = machine.config();
  const fix =
    sandbox === "off"
      ? `Set "sandbox: auto" in ${machine.paths.config}.`
      : "It needs Linux 5.14 or later on x64 or arm64, with landlock among the kernel's security modules (lsm=).";
  return sandbox === "require"
    ? fail(`No command will run: ${why}.`, fix)
    : warn(`Commands are not confined: ${why}.`, fix);
}

export function checkPath(): Finding {
  const found = process.env.PATH?.split(delimiter)
    .map((folder) => join(folder, "farhand"))
    .find(existsSync);
  const install =
    'Run "npm install -g ." in the checkout, and add the bin folder of "npm prefix -g" to PATH.';
  if (!found) return warn("farhand is not on PATH.", install);
  return realPath(found) === realPath(process.argv[1] ?? "")
    ? ok(`farhand is ${found}.`)
    : warn(`PATH leads to ${found}, which is another copy than this one.`, `Remove that one. ${install}`);
}

export async function checkService({ paths, credentials }: ThisMachine): Promise<Finding> {
  const managers = process.platform === "darwin" ? [launchd()] : [systemd(false), systemd(true)];
  const manager = managers.find(({ file }) => existsSync(file));
  const { daemon, linked, link } = await linkStatus(paths);
  const enrolled = credentials()?.machine !== undefined;
  if (daemon && enrolled && !linked)
    return fail(link, 'The daemon\'s log says more: "farhand service logs".');
  if (!manager) {
    if (!enrolled) return ok('None is needed: "farhand chat" starts a daemon by itself.');
    const install = 'Run "farhand service install".';
    return daemon
      ? warn("A daemon is linked, and nothing starts it again after a reboot.", install)
      : fail("No daemon is running, so this machine is offline.", install);
  }
  const { running, state } = manager.state();
  if (!running)
    return fail(
      `The service is ${state}.`,
      'See "farhand service logs", and run "farhand service install" again.',
    );
  const [fix] = [...keyWarnings(paths), manager.advice() ?? []].flat();
  return fix ? warn("It runs, and its set-up is not complete.", fix) : ok(`It runs, from ${manager.file}.`);
}
