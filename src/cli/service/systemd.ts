import { rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { FarhandError } from "../../base/errors.ts";
import { accountName } from "../../platform/system.ts";
import type { Manager } from "./manager.ts";
import { attempt, run } from "./run.ts";
import { placesInUnit, unitFile } from "./unit-file.ts";

const UNIT = "farhand.service";
const BY_HAND = 'Have whatever starts programs here run "farhand daemon".';

export function systemd(system: boolean): Manager {
  const scope = system ? "--system" : "--user";
  const systemctl = (...args: string[]) => run("systemctl", scope, ...args);
  const config = process.env.XDG_CONFIG_HOME || join(homedir(), ".config");
  const file = join(system ? "/etc/systemd/system" : join(config, "systemd/user"), UNIT);
  const linger = `loginctl enable-linger ${accountName()}`;
  return {
    name: "systemd",
    file,
    render: unitFile,
    placesIn: placesInUnit,

    check() {
      const outcome = attempt("systemctl", scope, "show", "--property=Version");
      if ("output" in outcome) return;
      if (outcome.missing || /not been booted with systemd/.test(outcome.problem))
        throw new FarhandError("unsupported", `This machine does not run systemd. ${BY_HAND}`);
      const advice = system
        ? BY_HAND
        : `su and sudo give no user bus: log in as ${accountName()} directly, or use --system. With no systemd, run "farhand daemon".`;
      const whose = system ? "the system's" : "this account's";
      throw new FarhandError(
        "unsupported",
        `Could not reach ${whose} systemd: ${outcome.problem}\n${advice}`,
      );
    },

    start() {
      systemctl("daemon-reload");
      // By its path, because systemd may not share this shell's XDG_CONFIG_HOME.
      systemctl("enable", file);
      systemctl("restart", UNIT);
    },

    remove() {
      systemctl("disable", "--now", UNIT);
      rmSync(file);
      systemctl("daemon-reload");
    },

    state() {
      const shown = systemctl("show", UNIT, "--property=ActiveState,SubState,MainPID");
      const value = (name: string) => new RegExp(`^${name}=(.*)$`, "m").exec(shown)?.[1];
      return {
        running: value("SubState") === "running",
        state: `${value("ActiveState")} (${value("SubState")})`,
        pid: Number(value("MainPID")) || null,
      };
    },

    advice() {
      if (system) return undefined;
      const outcome = attempt("loginctl", "show-user", accountName(), "--property=Linger");
      if ("output" in outcome && outcome.output.includes("Linger=yes")) return undefined;
      return `It stops when you log out. To keep it running, and start it at boot: ${linger}`;
    },

    logCommand: ({ lines, follow }) => [
      "journalctl",
      `--${system ? "unit" : "user-unit"}=${UNIT}`,
      `--lines=${lines}`,
      "--output=cat",
      "--no-pager",
      ...(follow ? ["--follow"] : []),
    ],
  };
}
