import { type CallToolResult, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { toFailure } from "../../base/errors.ts";
import { VERSION } from "../../base/version.ts";
import type { Connection } from "../../client/connection.ts";
import { heartbeatMs } from "../../config/heartbeat.ts";
import { findMachines } from "../../fleet/targets.ts";
import { describeEnd, subjectOfCard } from "../../present/events.ts";
import type { Mode } from "../../protocol/modes.ts";
import type { Sender } from "../../tools/dispatch/scope.ts";
import type { Report } from "../../tools/dispatch/tasks.ts";
import { Doorkeeper, unattended } from "../unattended.ts";
import { Progress } from "./progress.ts";
import { type RunCall, registerFleetTools } from "./tools.ts";

const INSTRUCTIONS =
  "These tools work on the person's machines, through Farhand. Each machine decides for itself what is allowed. " +
  "A call may wait until the person answers a card in Farhand; you can't answer for them.";

export interface McpOptions {
  /** Called for each tool call, so that the server starts, and can say what is wrong, with no hub in reach. */
  hub(): Promise<Connection>;
  /** The only machines that may be reached, as a list of names, globs and labels. Absent: all of the workspace's. */
  machines?: string;
  /** Absent: each machine's own. */
  mode?: Mode;
  /** Writes to the client's log. */
  log(text: string): void;
}

/** Serves the fleet tools on stdio. Closing it stops whatever the calls under way are doing on their machines. */
export function serveMcp({ hub, machines, mode, log }: McpOptions): { close(): Promise<void> } {
  const heartbeat = heartbeatMs();
  const doorkeeper = new Doorkeeper(hub);
  const underway = new Set<Promise<unknown>>();

  function senderOf(signal: AbortSignal, progress: Progress): Sender {
    const prompts = unattended(hub, doorkeeper, ({ machine, card }) => {
      const where = 'Answer in the web app, or with "farhand approvals".';
      const news = `${machine.hostname}: the ${card.kind} ${card.id} waits. ${where}`;
      log(news);
      progress.tell(`${news}\n${subjectOfCard(card)}`);
      return (end) => progress.tell(`${machine.hostname}: ${describeEnd(card.kind, end)}`);
    });
    return {
      signal,
      mode,
      prompts,
      emit: (text) => progress.tell(text),
      // The client has its own say on which tools may be called, and has no chat to nest a session in.
      permit: async () => undefined,
      nest: () => undefined,
    };
  }

  async function fleet() {
    const connection = await hub();
    const targets = machines === undefined ? undefined : await findMachines(connection, machines, log);
    return { targets, connect: async () => connection };
  }

  const run: RunCall = ({ mcpReq }, work) => {
    const progress = new Progress(mcpReq, heartbeat);
    const call = fleet()
      .then((found) => work(found, senderOf(mcpReq.signal, progress)))
      .then(resultOf, failureOf)
      .finally(() => {
        progress.end();
        underway.delete(call);
      });
    underway.add(call);
    return call;
  };

  const served = serveStdio(
    () => {
      const server = new McpServer({ name: "farhand", version: VERSION }, { instructions: INSTRUCTIONS });
      registerFleetTools(server, run);
      return server;
    },
    { onerror: ({ message }) => log(message) },
  );
  return {
    async close() {
      await served.close();
      await Promise.all(underway);
    },
  };
}

function resultOf(report: Report): CallToolResult {
  const { status, output } = typeof report === "string" ? { status: "ok", output: report } : report;
  return { content: [{ type: "text", text: output }], isError: status !== "ok" };
}

function failureOf(error: unknown): CallToolResult {
  const { kind, message } = toFailure(error);
  return resultOf({ status: "error", output: `error (${kind}): ${message}` });
}
