import { FarhandError } from "../../base/errors.ts";
import type { Layout } from "../../config/installation.ts";
import { accountName } from "../../platform/system.ts";
import { plainText } from "../../present/text.ts";
import { runAsAccount } from "../service/accounts.ts";

const OUTCOMES = { enrol: "This machine was not enrolled.", forget: "Farhand's files were not removed." };

interface StepOptions {
  /** Absent: this one. */
  account?: string;
  /** The service's variables, which say where its files are. */
  env?: NodeJS.ProcessEnv;
  input?: string;
}

/** Runs a step as the daemon's account. Root must not write in that account's folders: a link there could lead anywhere. */
export async function runStep(
  { command }: Layout,
  step: keyof typeof OUTCOMES,
  { account = accountName(), env = {}, input }: StepOptions,
): Promise<void> {
  const { stdout, stderr, succeeded } = await runAsAccount(account, [command, "installer", step], env, input);
  process.stdout.write(plainText(stdout));
  process.stderr.write(plainText(stderr));
  if (!succeeded) throw new FarhandError("config", `${OUTCOMES[step]} Put that right, and run this again.`);
}
