import * as z from "zod";
import { clipOutput } from "../../agent/clip.ts";
import { defineTool, type ToolContext } from "../../agent/tool.ts";
import { untilAborted } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { deliver } from "../../client/deliver.ts";
import { unlocking } from "../../fleet/run-on-machine.ts";
import { offlineError } from "../../fleet/targets.ts";
import { plainText } from "../../present/text.ts";
import type { MACHINE_METHODS, Params } from "../../protocol/methods.ts";
import type { Machine } from "../../protocol/records.ts";
import { withRemark } from "../output/text.ts";
import { reportOne } from "./report.ts";
import { dispatch, type Fleet, resolveOne, seconds, senderFor } from "./scope.ts";

const Input = z.object({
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
      "A persistent shell on another machine, for work that needs state or a terminal. Prefer connect for single commands.",
    input: Input,
    effects: () => [],
    async run({ operation, hostname, id, input, offset, wait }, context) {
      const machine = await resolveOne(fleet, hostname);
      if (!machine.online) throw offlineError(machine);
      const call = caller(fleet, machine, context);
      const place = { machine: machine.id, shell: operation === "open" ? randomId() : (id ?? "") };
      const read = async (from: number) => {
        const page = await call("shell.read", { ...place, offset: from, wait: Math.min(wait ?? 5, 30) });
        const lost = page.from > from ? `The output before offset ${page.from} is no longer kept. ` : "";
        const state =
          page.exit_code !== null
            ? `exited with code ${page.exit_code}`
            : page.next < page.length
              ? "has more"
              : "is open";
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
          const shells = await call("shell.list", { machine: machine.id });
          const lines = shells.map(
            ({ shell, length, exit_code }) =>
              `${shell}  ${exit_code === null ? "open" : "exited"}  offset ${length}`,
          );
          return lines.join("\n") || "No shell is open there.";
        }
        case "send": {
          const before = (await call("shell.list", { machine: machine.id })).find(
            ({ shell }) => shell === place.shell,
          );
          const command = /\p{Cc}$/u.test(input ?? "") ? (input ?? "") : `${input ?? ""}\n`;
          const sent = await dispatch(fleet, machine, { command, shell: place.shell }, senderFor(context), {
            operation,
            timeout: seconds(null),
          });
          return sent.status === "ok" ? read(before?.length ?? 0) : reportOne(sent);
        }
      }
    },
  });
}

function caller(fleet: Fleet, machine: Machine, context: ToolContext) {
  return <M extends keyof typeof MACHINE_METHODS>(method: M, params: Params<M>) =>
    unlocking(machine, senderFor(context).prompts, async () =>
      untilAborted(
        deliver(await fleet.connect(), method, params, { signal: context.signal }),
        context.signal,
      ),
    );
}
