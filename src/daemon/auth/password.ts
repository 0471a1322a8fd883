import { rmSync } from "node:fs";
import * as z from "zod";
import { FarhandError } from "../../base/errors.ts";
import type { Paths } from "../../config/paths.ts";
import { clearWay } from "../../platform/damage.ts";
import { readCache, readJson, writeCache, writeJson } from "../../platform/files.ts";
import { hashPassword, isPassword, PasswordHash } from "../../platform/hashes.ts";
import type { ThisMachine } from "../machine/machine.ts";

const UNLOCK_MS = 24 * 60 * 60 * 1000;
const FREE_ATTEMPTS = 5;
const FIRST_WAIT_MS = 30_000;
const MAX_WAIT_MS = 15 * 60 * 1000;

/** When each person's unlock ends. Unlocks belong to the password with this salt, so a new password ends them all. */
const Unlocks = z.object({ salt: z.string(), until: z.record(z.string(), z.number()) });

export async function setPassword(paths: Paths, password: string): Promise<void> {
  writeJson(paths.password, await hashPassword(password));
}

export function clearPassword(paths: Paths): void {
  for (const path of [paths.password, paths.unlocks]) {
    clearWay(path, "write");
    rmSync(path, { force: true });
  }
}

/** Refuses a remote caller until they have given the machine's password, if it has one. */
export class PasswordLock {
  private readonly failures = new Map<string, { count: number; notBefore: number }>();

  constructor(private readonly machine: ThisMachine) {}

  require(person: string, { unattended = false } = {}): void {
    const stored = readJson(this.machine.paths.password, PasswordHash);
    if (stored && unattended)
      throw new FarhandError(
        "denied",
        `${this.machine.hostname()} has a password, and so takes no unattended work.`,
      );
    if (!stored || (this.unlocksFor(stored.salt)[person] ?? 0) > Date.now()) return;
    throw new FarhandError("password_required", `${this.machine.hostname()} needs its machine password.`);
  }

  async unlock(person: string, password: string): Promise<void> {
    const { paths, hostname } = this.machine;
    const stored = readJson(paths.password, PasswordHash);
    if (!stored) return;
    const { count, notBefore } = this.failures.get(person) ?? { count: 0, notBefore: 0 };
    const seconds = Math.ceil((notBefore - performance.now()) / 1000);
    if (seconds > 0)
      throw new FarhandError(
        "denied",
        `Too many wrong passwords for ${hostname()}. Try again in ${seconds} s.`,
      );

    // The attempt is counted before the slow hash, so that guesses sent all at once gain nothing.
    const excess = count + 1 - FREE_ATTEMPTS;
    const wait = excess < 0 ? 0 : Math.min(MAX_WAIT_MS, FIRST_WAIT_MS * 2 ** excess);
    this.failures.set(person, { count: count + 1, notBefore: performance.now() + wait });
    if (!(await isPassword(password, stored))) {
      throw new FarhandError("password_required", `That is not the password of ${hostname()}.`);
    }
    this.failures.delete(person);
    const until = { ...this.unlocksFor(stored.salt), [person]: Date.now() + UNLOCK_MS };
    writeCache(paths.unlocks, { salt: stored.salt, until });
  }

  private unlocksFor(salt: string): Record<string, number> {
    const unlocks = readCache(this.machine.paths.unlocks, Unlocks);
    return unlocks?.salt === salt ? unlocks.until : {};
  }
}
