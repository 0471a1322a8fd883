import { existsSync, readdirSync } from "node:fs";
import { homedir, release, type, userInfo } from "node:os";
import { parseEnv } from "node:util";
import { readText, realPath } from "./files.ts";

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

const FIRST_HUMAN_UID = 1000;
const NOBODY = 65_534;
const ACCOUNTS_FRESH_MS = 5_000;
let accounts: { homes: string[]; at: number } | undefined;

/** The real homes of this account, of root and of the machine's people. A service's home, such as /var/www, is not one. */
export function peoplesHomes(): string[] {
  if (!accounts || performance.now() - accounts.at >= ACCOUNTS_FRESH_MS)
    accounts = { homes: listedHomes().map(realPath), at: performance.now() };
  return [...new Set([realPath(homedir()), ...accounts.homes])].filter((home) => home !== "/");
}

/** The accounts in /etc/passwd that have a home. */
export function listedAccounts(): { name: string; uid: number; home: string }[] {
  return (readText("/etc/passwd") ?? "").split("\n").flatMap((line) => {
    const [name = "", , id = "", , , home = ""] = line.split(":");
    return home.startsWith("/") ? { name, uid: Number.parseInt(id, 10), home } : [];
  });
}

function listedHomes(): string[] {
  const listed = listedAccounts()
    .filter(({ uid }) => uid === 0 || (uid >= FIRST_HUMAN_UID && uid < NOBODY))
    .map(({ home }) => home);
  // Accounts from a directory service are not in that file.
  const usual = ["/home", "/Users"]
    .filter(existsSync)
    .flatMap((top) => readdirSync(top).map((name) => `${top}/${name}`));
  return [...listed, ...usual];
}
