import { execFile } from "node:child_process";
import { chownSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { findAccount } from "../../src/cli/service/definition.ts";
import { newHost } from "./host.ts";
import { needProgram } from "./programs.ts";
import { scratch } from "./scratch.ts";

/** All that install.sh may rely on, with what the tests' own commands use. There is no Node among them. */
const PROGRAMS =
  "sh bash curl tar gzip sha256sum uname getconf id cat cp cut grep head sort ln chmod mkdir rm touch sleep";

/** A server with no Node, and an account on it that is not root: as root, the line would change this very machine. */
export function bareServer(context, env = {}) {
  const { uid, gid } = process.getuid() === 0 ? findAccount("nobody") : {};
  const path = scratch();
  if (uid) chownSync(path, uid, gid);
  for (const name of PROGRAMS.split(" ")) symlinkSync(needProgram(context, name), join(path, name));
  const host = newHost({ PATH: path, ...env }, uid ? { uid, gid } : {});
  const prefix = join(host.home, "it's a prefix");
  const command = join(prefix, "bin/farhand");
  host.farhand.splice(0, 2, command);
  if (uid)
    for (const folder of [join(host.home, ".."), host.home, host.farhandHome]) chownSync(folder, uid, gid);

  /** Runs a shell's line, whose "$@" are `args`. */
  function sh(line, args = [], env = {}) {
    const options = { uid, gid, cwd: host.home, env: { ...host.environment, ...env } };
    return new Promise((resolve) =>
      execFile("/bin/sh", ["-c", line, "sh", ...args], options, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, stderr }),
      ),
    );
  }

  return {
    ...host,
    path,
    prefix,
    command,
    lib: join(prefix, "lib/farhand"),
    sh,
    install: (hub, args, env) =>
      sh(
        `curl -fsSL ${hub.url}install.sh | sh -s -- "$@"`,
        ["--prefix", prefix, "--no-service", ...args],
        env,
      ),
  };
}
