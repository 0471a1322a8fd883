import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, lstatSync, readlinkSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { messageOf } from "../../protocol/errors.ts";
import { SYSTEM_PATH } from "../processes/environment.ts";
import { realPath } from "../real-path.ts";
import { socketFilter } from "./seccomp.ts";

/** Every sandbox shows these, read-only. */
export const SYSTEM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc"];

const TEMPORARY_BYTES = 512 * 1024 * 1024;
const PROBE_MS = 10_000;

/** What a sandbox shows of the host. Every path is real. */
export interface View {
  directory: string;
  network: boolean;
  /** Applied in this order, so a later one overrides an earlier one above it. */
  mounts: { path: string; as: "readable" | "writable" | "hidden file" | "hidden folder" }[];
}

export interface Sandbox {
  /** What goes before a command to confine it, and what that reads from descriptor 3. */
  confine(view: View): { command: string[]; filter: Uint8Array };
}

/** A sandbox that has just been seen to work, or why there is none. */
export async function probeSandbox(
  platform = process.platform,
  folders = SYSTEM_PATH,
): Promise<Sandbox | string> {
  if (platform !== "linux") return `there is no sandbox on ${platform === "darwin" ? "macOS" : platform}`;
  const program = folders.map((folder) => join(folder, "bwrap")).find(existsSync);
  if (!program) return "bubblewrap is not installed";
  const filter = socketFilter();
  if (!filter) return `there is no sandbox for ${process.arch} processors`;

  const attempt = async (temporary: string[]) => {
    const sandbox: Sandbox = {
      confine: (view) => ({ command: [program, ...argumentsFor(view, temporary)], filter }),
    };
    return (await trial(sandbox).catch(messageOf)) ?? sandbox;
  };
  const capped = await attempt(["--size", `${TEMPORARY_BYTES}`]);
  // Before version 0.7, bubblewrap can't limit the size of the temporary folder.
  const result = typeof capped === "string" && capped.includes("--size") ? await attempt([]) : capped;
  if (typeof result !== "string") return result;
  const hint = /namespace|uid map|not permitted/i.test(result)
    ? " This host seems to forbid user namespaces"
    : "";
  return `bubblewrap is installed but fails: ${result}.${hint}`.replace(/\.+$/, "");
}

/** Gives what went wrong, if anything did. */
async function trial(sandbox: Sandbox): Promise<string | undefined> {
  const { command, filter } = sandbox.confine({ directory: "/", network: false, mounts: [] });
  const [program = "", ...args] = command;
  const child = spawn(program, [...args, "/bin/sh", "-c", "test ! -w /usr"], {
    stdio: ["ignore", "ignore", "pipe", "pipe"],
    timeout: PROBE_MS,
  });
  const input = child.stdio[3];
  if (input instanceof Socket) input.on("error", () => undefined).end(filter);
  const [[code], complaint] = await Promise.all([
    once(child, "exit"),
    child.stderr ? text(child.stderr) : "",
  ]);
  return code === 0 ? undefined : complaint.trim() || `it exited with ${code}`;
}

function argumentsFor({ directory, network, mounts }: View, temporary: string[]): string[] {
  // Root keeps its own identity and one right, to open other accounts' files under the roots. The mounts still bind it.
  const identity =
    process.getuid?.() === 0 ? ["--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE"] : ["--unshare-user"];
  const resolver = realPath("/etc/resolv.conf");
  const whole = mounts.filter(({ path }) => path === "/");
  return [
    ...identity,
    ...["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"],
    ...(network ? [] : ["--unshare-net"]),
    ...(whole.length > 0 ? whole.flatMap(mountArguments) : SYSTEM_FOLDERS.flatMap(systemArguments)),
    ...(network && !resolver.startsWith("/etc/") ? ["--ro-bind-try", resolver, resolver] : []),
    ...[...temporary, "--tmpfs", "/tmp", "--setenv", "TMPDIR", "/tmp"],
    ...mounts.filter(({ path }) => path !== "/").flatMap(mountArguments),
    ...["--proc", "/proc", "--dev", "/dev"],
    // Last, because a mount needs its parent to be writable. Root can write much of /proc with no capability at all.
    ...[
      ...mounts.flatMap(({ path, as }) => (as === "hidden folder" ? path : [])),
      "/proc",
      "/dev",
      ...(whole.length > 0 ? [] : ["/"]),
    ].flatMap((path) => ["--remount-ro", path]),
    ...["--seccomp", "3", "--chdir", directory, "--"],
  ];
}

function systemArguments(folder: string): string[] {
  const found = lstatSync(folder, { throwIfNoEntry: false });
  if (!found) return [];
  return found.isSymbolicLink() ? ["--symlink", readlinkSync(folder), folder] : ["--ro-bind", folder, folder];
}

function mountArguments({ path, as }: View["mounts"][number]): string[] {
  if (as === "hidden folder") return ["--tmpfs", path];
  // The mount forbids devices, so opening it fails rather than reading as empty.
  if (as === "hidden file") return ["--ro-bind", "/dev/null", path];
  return [as === "writable" ? "--bind-try" : "--ro-bind-try", path, path];
}
