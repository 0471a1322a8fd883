import { readFileSync } from "node:fs";

/** Whether this Node is linked with musl, as on Alpine, and not with glibc. */
export function isMusl(): boolean {
  return process.platform === "linux" && readFileSync("/proc/self/maps", "latin1").includes("/ld-musl-");
}

/** Such as "linux-x64", "linux-arm64-musl" or "darwin-arm64". install.sh names platforms in the same way. */
export function platformName(): string {
  return `${process.platform}-${process.arch}${isMusl() ? "-musl" : ""}`;
}
