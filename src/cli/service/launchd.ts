import { existsSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { pause } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import type { Paths } from "../../config/paths.ts";
import { makeParentFolder, readText } from "../../platform/files.ts";
import { run, type ServiceDefinition, type ServiceManager, tryRun } from "./definition.ts";

const ENTITIES = Object.entries({ "&": "&amp;", "<": "&lt;", ">": "&gt;" });
const POLL_MS = 250;
/** launchd kills a job that has not exited after 20 s. */
const MAX_POLLS = 100;

const labelOf = (hub?: boolean) => (hub ? "farhand.hub" : "farhand.daemon");
const logOf = ({ serviceLog }: Paths, hub?: boolean) =>
  hub ? join(dirname(serviceLog), "hub.log") : serviceLog;

export function launchd(hub = false): ServiceManager {
  const domain = `gui/${process.getuid?.()}`;
  const target = `${domain}/${labelOf(hub)}`;
  const file = join(homedir(), "Library/LaunchAgents", `${labelOf(hub)}.plist`);
  const describe = () => tryRun("launchctl", "print", target).output;

  /** `bootout` returns before the job has gone, and `bootstrap` fails until it has. */
  async function unload(): Promise<void> {
    tryRun("launchctl", "bootout", target);
    for (let polls = 0; describe() !== undefined; polls++) {
      if (polls === MAX_POLLS) throw new FarhandError("timeout", `launchd did not stop ${target}.`);
      await pause(POLL_MS);
    }
  }

  return {
    name: "launchd",
    file,
    isInstalled: () => existsSync(file),
    runs: (program) => readText(file)?.includes(xmlString(program)) ?? false,
    render: plist,
    placesIn: placesInPlist,

    check() {
      if (!tryRun("launchctl", "print-disabled", domain).problem) return;
      const message = "A launchd agent needs its account to be logged in at this Mac's desktop.";
      throw new FarhandError("unsupported", `${message} Log in there, or run "farhand daemon".`);
    },

    async start({ paths }) {
      makeParentFolder(paths.serviceLog);
      await unload();
      run("launchctl", "enable", target);
      run("launchctl", "bootstrap", domain, file);
    },

    async remove() {
      await unload();
      rmSync(file);
    },

    state() {
      const shown = describe() ?? "";
      const value = (name: string) => new RegExp(`^\\s*${name} = (.*)$`, "m").exec(shown)?.[1];
      const state = value("state") ?? "not loaded";
      return { running: state === "running", state, pid: Number(value("pid")) || null };
    },

    linger: () => undefined,
    advice: () => undefined,

    logCommand: ({ lines, follow }, paths) => [
      "tail",
      "-n",
      String(lines),
      ...(follow ? ["-F"] : []),
      logOf(paths, hub),
    ],
  };
}

export function plist({ command, environment, paths, hub }: ServiceDefinition): string {
  const variables = Object.entries(environment).map(
    ([name, value]) => `<key>${name}</key>${xmlString(value)}`,
  );
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${xmlString(labelOf(hub))}
  <key>ProgramArguments</key>
  <array>
    ${command.map(xmlString).join("\n    ")}
  </array>
  <key>EnvironmentVariables</key>
  <dict>
    ${variables.join("\n    ")}
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>StandardOutPath</key>${xmlString(logOf(paths, hub))}
  <key>StandardErrorPath</key>${xmlString(logOf(paths, hub))}
</dict>
</plist>
`;
}

export function placesInPlist(text: string): Pick<ServiceDefinition, "environment"> {
  const entries = [...text.matchAll(/<key>([A-Z_]+|[a-z]+_proxy)<\/key><string>(.*)<\/string>/g)].map(
    ([, name, value = ""]) => [
      name,
      ENTITIES.reduceRight((plain, [character, entity]) => plain.replaceAll(entity, character), value),
    ],
  );
  return { environment: Object.fromEntries(entries) };
}

function xmlString(text: string): string {
  return `<string>${ENTITIES.reduce((xml, [character, entity]) => xml.replaceAll(character, entity), text)}</string>`;
}
