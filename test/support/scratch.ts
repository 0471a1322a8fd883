import { spawnSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

/** A folder that lasts for one test, holding these files. */
export function scratch(files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "fh-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  writeFiles(folder, files);
  return folder;
}

export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}

/** A zombie counts as gone: in a container, nothing may be there to collect it. */
export function isRunning(pid) {
  try {
    process.kill(Number(pid), 0);
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${Number(pid)}/stat`, "utf8"));
  } catch {
    return false;
  }
}

/** The bytes of every file at or under a path. Another process reads them, since closing a file here would drop SQLite's locks on it. */
export function everythingIn(path) {
  const { stdout, stderr, error } = spawnSync("find", [path, "-type", "f", "-exec", "cat", "{}", "+"], {
    encoding: "latin1",
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  if (error || !existsSync(path)) throw error ?? new Error(stderr);
  return stdout;
}
