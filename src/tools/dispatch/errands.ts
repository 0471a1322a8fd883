import * as z from "zod";
import { clipOutput } from "../../agent/clip.ts";
import type { ToolResult } from "../../agent/tool.ts";
import type { Terms } from "../../client/funnel.ts";
import { describeCompletions, namesSeveral } from "../../client/resolve.ts";
import { PlainPrompt } from "../../protocol/messages.ts";
import type { Machine } from "../../protocol/records.ts";
import { CommandText, Unconfined } from "../execute-command.ts";
import { dispatch, type Reachable, reachable, resolveOne, resolveSeveral, seconds } from "./fleet.ts";
import { reportOne } from "./report.ts";
import type { Sender } from "./sender.ts";
import { spread } from "./spread.ts";

// What a model can ask of a fleet. The agent's dispatch tools and `farhand mcp` both offer these.

/** What the model is told. It is within the limits on tool output. */
export type Report = ToolResult;

const prompt = PlainPrompt.describe("All that the agent needs to know; it sees nothing of this chat.");
const timeout = z.number().positive().nullish().describe("Seconds for a machine. Default 120, at most 600.");

export const ASK_ONE = {
  description: "Ask the agent on one other machine. It works there with its own tools, and replies.",
  input: z.object({ hostname: z.string(), prompt, timeout }),
};

export async function askOne(
  fleet: Reachable,
  { hostname, prompt, timeout }: z.infer<typeof ASK_ONE.input>,
  sender: Sender,
  onEvent?: Terms["onEvent"],
): Promise<Report> {
  const machine = await resolveOne(fleet, hostname);
  const result = await dispatch(fleet, machine, { prompt }, sender, { timeout: seconds(timeout), onEvent });
  // A plain reply doesn't say which machine gave it.
  const completed = describeCompletions([machine], hostname).map((sentence) => `[${sentence}]\n`);
  return reportOne({ ...result, text: completed.join("") + (result.text ?? "") });
}

export const ASK_SEVERAL = {
  description:
    "Ask the agents on several machines the same thing at once. Identical replies are grouped, so ask for a short, fixed form.",
  input: z.object({
    hostnames: z
      .preprocess((given) => (typeof given === "string" ? [given] : given), z.array(z.string()).min(1))
      .describe("Names, globs such as prod-*, or labels such as env=prod."),
    prompt,
    timeout,
    total_timeout: z.number().positive().nullish().describe("Seconds for all. Default 240, at most 600."),
  }),
};

export async function askSeveral(
  fleet: Reachable,
  { hostnames, prompt, ...limits }: z.infer<typeof ASK_SEVERAL.input>,
  sender: Sender,
): Promise<Report> {
  return spread(fleet, await resolveSeveral(fleet, hostnames), { prompt }, sender, limits);
}

export const ExecInput = z.object({
  hostname: z.string().describe("A name, or several as a,b or prod-* or env=prod."),
  command: CommandText,
  timeout,
  unconfined: Unconfined,
});

export async function execOn(
  fleet: Reachable,
  { hostname, command, timeout, unconfined }: z.infer<typeof ExecInput>,
  sender: Sender,
): Promise<Report> {
  const errand = { command, unconfined: unconfined ?? undefined };
  const limits = { operation: "exec", timeout: seconds(timeout) };
  return namesSeveral(hostname)
    ? spread(fleet, await resolveSeveral(fleet, [hostname]), errand, sender, limits)
    : reportOne(await dispatch(fleet, await resolveOne(fleet, hostname), errand, sender, limits));
}

export async function listMachines(fleet: Reachable): Promise<string> {
  return clipOutput((await reachable(fleet)).map(describe).join("\n")) || "There are no machines.";
}

function describe({ hostname, name, online, os, labels }: Machine): string {
  const tags = Object.entries(labels).map((label) => label.join("="));
  return [hostname, name && `(${name})`, online ? "online" : "offline", os, ...tags]
    .filter(Boolean)
    .join("  ");
}
