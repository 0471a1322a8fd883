import * as z from "zod";
import { clipOutput } from "../../agent/clip.ts";
import { defineTool, type Tool, type ToolContext } from "../../agent/tool.ts";
import { untilAborted } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { deliver } from "../../client/connection.ts";
import { withUnlock } from "../../client/passwords.ts";
import type { TurnEvent } from "../../client/turn.ts";
import { offlineError } from "../../fleet/targets.ts";
import { plainText } from "../../present/text.ts";
import { describeToolCall } from "../../present/tool-calls.ts";
import type { MACHINE_METHODS } from "../../protocol/machine-methods.ts";
import type { Params } from "../../protocol/methods.ts";
import type { Machine } from "../../protocol/records.ts";
import { withRemark } from "../output/text.ts";
import { reportEach, reportOne } from "./report.ts";
import {
  dispatch,
  dispatchContext,
  type Fleet,
  resolveOne,
  resolveSeveral,
  timeoutSeconds,
} from "./scope.ts";
import { ASK_ONE, ASK_SEVERAL, askOne, askSeveral, ExecInput, execOn, listMachines } from "./tasks.ts";

// The tools that reach other machines. None declares an effect: each target passes the gate once its name is resolved.

export function askAgentTools(fleet: Fleet): Tool[] {
  return [
    defineTool({
      name: "ask_agent",
      ...ASK_ONE,
      effects: () => [],
      run: (input, context) => askOne(fleet, input, dispatchContext(context)),
    }),
    defineTool({
      name: "ask_agent_stream",
      description: "As ask_agent, and the person watches that agent work. Use it for longer tasks.",
      input: ASK_ONE.input,
      effects: () => [],
      run: (input, context) =>
        askOne(fleet, input, dispatchContext(context), (event) => showProgress(event, context)),
    }),
    defineTool({
      name: "ask_agents",
      ...ASK_SEVERAL,
      effects: () => [],
      run: (input, context) => askSeveral(fleet, input, dispatchContext(context)),
    }),
  ];
}

function showProgress(event: TurnEvent, { emit }: ToolContext): void {
  if (event.type === "token") emit(event.text);
  if (event.type === "retry") emit("\n(starting again)\n");
  if (event.type === "tool_start")
    emit(
      `\n→ ${describeToolCall({ ...event, status: "running" })
        .slice(0, 200)
        .toWellFormed()}\n`,
    );
}

const ConnectInput = z.object({
  operation: z.enum(["exec", "recall", "list", "whoami"]),
  ...ExecInput.shape,
  hostname: z
    .string()
    .nullish()
    .describe("For exec and recall: a name, or several as a,b or prod-* or env=prod."),
  command: ExecInput.shape.command.or(z.literal("")).nullish(),
});

export function connectTool(fleet: Fleet) {
  return defineTool({
    name: "connect",
    description:
      "exec runs a shell command on other machines, with no agent in between. recall gives the words of machines in their latest fan-out, and runs nothing. list shows the machines. whoami says whom you act for.",
    input: ConnectInput,
    effects: () => [],
    async run({ operation, hostname, command, ...options }, context) {
      if (operation === "whoami") return fleet.describe();
      if (operation === "list") return listMachines(fleet);
      if (operation === "recall") return recall(fleet, hostname);
      if (!hostname || !command) throw new FarhandError("invalid", "exec needs a hostname and a command.");
      return execOn(fleet, { hostname, command, ...options }, dispatchContext(context));
    },
  });
}

async function recall(fleet: Fleet, names: string | null | undefined): Promise<string> {
  if (!names) throw new FarhandError("invalid", "recall needs a hostname.");
  const latest = new Map(fleet.earlierResults().map((result) => [result.id, result]));
  const results = (await resolveSeveral(fleet, [names])).flatMap(({ id }) => latest.get(id) ?? []);
  if (results.length > 0) return reportEach(results);
  throw new FarhandError("not_found", `This conversation holds no fan-out to ${names}.`);
}

const ShellInput = z.object({
  operation: z.enum(["open", "send", "read", "close", "list"]),
  hostname: z.string(),
  id: z.string().nullish().describe("The shell, as open named it."),
  input: z
    .string()
    .nullish()
    .describe("For send: what to type. Enter is pressed after it, unless it ends in a control key."),
  offset: z.int().nonnegative().nullish().describe("For read: where to start. Default 0."),
  wait: z.number().nonnegative().nullish().describe("Seconds to wait for output. Default 5, at most 30."),
});

export function sshSession(fleet: Fleet) {
  return defineTool({
    name: "ssh_session",
    description:
      "A persistent shell on another machine, for work that needs state or a terminal. Prefer connect for single commands, and use it for sudo, whose password can't be asked for here.",
    input: ShellInput,
    effects: () => [],
    async run({ operation, hostname, id, input, offset, wait }, context) {
      const machine = await resolveOne(fleet, hostname);
      if (!machine.online) throw offlineError(machine);
      const call = machineCaller(fleet, machine, context);
      const place = { machine: machine.id, shell: operation === "open" ? randomId() : (id ?? "") };
      const list = () => call("shell.list", { machine: machine.id });
      const read = async (from: number) => {
        const page = await call("shell.read", { ...place, offset: from, wait: Math.min(wait ?? 5, 30) });
        const lost = page.from > from ? `The output before offset ${page.from} is no longer kept. ` : "";
        const running = page.next < page.length ? "has more" : "is open";
        const state = page.exit_code === null ? running : `exited with code ${page.exit_code}`;
        return withRemark(
          clipOutput(plainText(page.text)),
          `${lost}Shell ${place.shell} ${state}; next offset ${page.next}`,
        );
      };
      if (operation !== "list" && place.shell === "")
        throw new FarhandError("invalid", `${operation} needs the shell's id.`);
      if (operation !== "send") await context.permit({ kind: "dispatch", host: machine.hostname, operation });

      switch (operation) {
        case "open":
          await call("shell.open", { ...place, mode: context.mode });
          return read(0);
        case "read":
          return read(offset ?? 0);
        case "close":
          return call("shell.close", place).then(() => `Closed ${place.shell}.`);
        case "list": {
          const lines = (await list()).map(
            ({ shell, length, exit_code }) =>
              `${shell}  ${exit_code === null ? "open" : "exited"}  offset ${length}`,
          );
          return lines.join("\n") || "No shell is open there.";
        }
        case "send": {
          const before = (await list()).find(({ shell }) => shell === place.shell);
          const typed = input ?? "";
          const task = { command: /\p{Cc}$/u.test(typed) ? typed : `${typed}\n`, shell: place.shell };
          const options = { operation, timeout: timeoutSeconds(null) };
          const sent = await dispatch(fleet, machine, task, dispatchContext(context), options);
          return sent.status === "ok" ? read(before?.length ?? 0) : reportOne(sent);
        }
      }
    },
  });
}

/** Calls a method of one machine, and asks for its password if it wants one. */
function machineCaller(fleet: Fleet, machine: Machine, context: ToolContext) {
  return <M extends keyof typeof MACHINE_METHODS>(method: M, params: Params<M>) =>
    withUnlock(machine, dispatchContext(context).prompts, async () =>
      untilAborted(
        deliver(await fleet.connect(), method, params, { signal: context.signal }),
        context.signal,
      ),
    );
}
