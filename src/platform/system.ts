import { release, type, userInfo } from "node:os";
import { parseEnv } from "node:util";
import { readText } from "./files.ts";

/** The distribution where there is one, such as "Debian GNU/Linux 12 (bookworm)", and the kernel otherwise. */
export function describeSystem(): string {
  const { PRETTY_NAME } = parseEnv(readText("/etc/os-release") ?? "") as NodeJS.Dict<string>;
  return PRETTY_NAME ?? `${type()} ${release()}`;
}

export function accountName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container can run under an id that has no entry in /etc/passwd.
    return `uid${process.getuid?.()}`;
  }
}
