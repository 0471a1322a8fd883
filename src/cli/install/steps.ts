import { spawnSync } from "node:child_process";
import { FarhandError } from "../../base/errors.ts";
import type { Layout } from "../../config/installation.ts";
import { accountName } from "../../platform/system.ts";
import { asAccountCommand } from "../service/accounts.ts";

const OUTCOMES = { enrol: "This machine was not enrolled.", forget: "Farhand's files were not removed." };

interface StepOptions {
  /** Absent: this one. */
  account?: string;
  /** The service's variables, which say where its files are. */
  env?: NodeJS.ProcessEnv;
  input?: string;
}

/** Runs a step as the daemon's account. Root must not write in that account's folders: a link there could lead anywhere. */
export function runStep(
  { command }: Layout,
  step: keyof typeof OUTCOMES,
  { account = accountName(), env, input }: StepOptions,
): void {
  const [words, isOwn] = [[command, "installer", step], account === accountName()];
  const [program = "", ...args] = isOwn ? words : asAccountCommand(account, words);
  const { status, error } = spawnSync(program, args, {
    cwd: "/",
    env: { ...(isOwn && process.env), ...env },
    input,
    stdio: ["pipe", "inherit", "inherit"],
  });
  if (status !== 0)
    throw new FarhandError(
      "config",
      `${OUTCOMES[step]} ${error?.message ?? "Put that right, and run this again."}`,
    );
}
