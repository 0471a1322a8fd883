import { spawn } from "node:child_process";
import { once } from "node:events";
import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, isAbsolute, join } from "node:path";
import type { Command } from "commander";
import { untilAborted } from "../../base/async.ts";
import { FarhandError, messageOf, parse } from "../../base/errors.ts";
import { readCredentials } from "../../config/credentials.ts";
import { absolutePath, farhandPaths } from "../../config/paths.ts";
import { HttpUrl } from "../../protocol/http.ts";
import { remark } from "../process/output.ts";

const ON_PATH = [
  ...["google-chrome", "google-chrome-stable", "chromium", "chromium-browser"],
  ...["microsoft-edge", "microsoft-edge-stable", "brave-browser", "brave", "vivaldi"],
  // Flatpak's launchers.
  ...["com.google.Chrome", "org.chromium.Chromium", "com.microsoft.Edge", "com.brave.Browser"],
];
const MAC_APPS = ["Google Chrome", "Chromium", "Microsoft Edge", "Brave Browser", "Vivaldi"];
/** A browser that fails to start exits within this time, so one that is still running has started. */
const STARTUP_MS = 1_500;

export function desktopCommand(command: Command): void {
  command
    .description("Open the hub's web app in a window of its own")
    .option("--browser <program>", "the Chromium-family browser to use (default: the first found)")
    .action(desktop);
}

/** Opens the web app. The browser is given only the hub's address, and keeps its own sign-in in its usual profile. */
async function desktop(options: { browser?: string }): Promise<void> {
  const hub = readCredentials(farhandPaths())?.hub;
  if (!hub) throw new FarhandError("auth", 'This machine knows no hub. Run "farhand login URL".');
  const url = new URL(parse(HttpUrl, hub, "The saved address of the hub")).href;
  const isMac = process.platform === "darwin";
  if (!isMac && !process.env.DISPLAY && !process.env.WAYLAND_DISPLAY)
    throw new FarhandError("config", `There is no display here. Open ${url} on a computer that has one.`);

  const browser = findProgram(
    options.browser ? [options.browser] : [...(isMac ? macApps() : []), ...ON_PATH],
  );
  if (browser) return launch(browser, `--app=${url}`);
  if (options.browser) throw new FarhandError("config", `There is no program "${options.browser}" here.`);
  const lacking = "Found no Chrome, Chromium, Edge, Brave or Vivaldi";
  const opener = findProgram([isMac ? "open" : "xdg-open"]);
  if (!opener)
    throw new FarhandError("config", `${lacking}. Name one with --browser, or open ${url} yourself.`);
  remark(`${lacking}, so ${url} opens in your default browser.`);
  await launch(opener, url);
}

function macApps(): string[] {
  return ["/Applications", join(homedir(), "Applications")].flatMap((folder) =>
    MAC_APPS.map((app) => join(folder, `${app}.app/Contents/MacOS`, app)),
  );
}

function findProgram(names: string[]): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  return names
    .flatMap((name) =>
      name.includes("/") ? absolutePath(name) : folders.map((folder) => join(folder, name)),
    )
    .find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

async function launch(program: string, argument: string): Promise<void> {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !name.startsWith("FARHAND_")),
  );
  const child = spawn(program, [argument], { env, detached: true, stdio: "ignore" });
  const exit = once(child, "exit").then(([code, signal]) => code !== 0 && `it ended with ${signal ?? code}`);
  const failure = await untilAborted(exit.catch(messageOf), AbortSignal.timeout(STARTUP_MS)).catch(
    () => false,
  );
  child.unref();
  if (failure) {
    const advice = `To see why, run: "${program}" ${argument}`;
    throw new FarhandError("config", `${basename(program)} did not start: ${failure}. ${advice}`);
  }
}
