import { rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { pause } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import { makeParentFolder } from "../../platform/files.ts";
import type { Manager } from "./manager.ts";
import { LABEL, placesInPlist, plist } from "./plist.ts";
import { attempt, run } from "./run.ts";

const POLL_MS = 250;
/** launchd kills what has not left after 20 s. */
const MAX_POLLS = 100;

export function launchd(): Manager {
  const domain = `gui/${process.getuid?.()}`;
  const target = `${domain}/${LABEL}`;
  const file = join(homedir(), "Library/LaunchAgents", `${LABEL}.plist`);
  const describe = () => {
    const outcome = attempt("launchctl", "print", target);
    return "output" in outcome ? outcome.output : undefined;
  };

  /** `bootout` returns before the job has gone, and `bootstrap` fails until it has. */
  async function unload(): Promise<void> {
    attempt("launchctl", "bootout", target);
    for (let polls = 0; describe() !== undefined; polls++) {
      if (polls === MAX_POLLS) throw new FarhandError("timeout", `launchd did not stop ${target}.`);
      await pause(POLL_MS);
    }
  }

  return {
    name: "launchd",
    file,
    render: plist,
    placesIn: placesInPlist,

    check() {
      if ("output" in attempt("launchctl", "print-disabled", domain)) return;
      const message = "A launchd agent needs its account to be logged in at this Mac's desktop.";
      throw new FarhandError("unsupported", `${message} Log in there, or run "farhand daemon".`);
    },

    async start({ serviceLog }) {
      makeParentFolder(serviceLog);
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

    advice: () => undefined,

    logCommand: ({ lines, follow }, { serviceLog }) => [
      "tail",
      "-n",
      String(lines),
      ...(follow ? ["-F"] : []),
      serviceLog,
    ],
  };
}
