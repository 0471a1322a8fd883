import { type CallToolResult, McpServer, type ServerContext } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { toFailure } from "../../base/errors.ts";
import { VERSION } from "../../base/version.ts";
import type { Connection } from "../../client/connection.ts";
import { PasswordUnlocker } from "../../client/passwords.ts";
import { heartbeatMs } from "../../config/heartbeat.ts";
import { findMachines } from "../../fleet/targets.ts";
import { describeEnd, subjectOfCard, whereToAnswer } from "../../present/cards.ts";
import { plainText } from "../../present/text.ts";
import type { Mode } from "../../protocol/policy.ts";
import type { DispatchContext } from "../../tools/dispatch/scope.ts";
import { unattended } from "../unattended.ts";
import { type RunCall, registerFleetTools, type ToolResult } from "./tools.ts";

const MAX_MESSAGE_LENGTH = 500;
const INSTRUCTIONS =
  "These tools work on the person's machines, through Farhand. Each machine decides for itself what is allowed. " +
  "A call may wait until the person answers a card in Farhand; you can't answer for them.";

interface McpOptions {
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
  const unlocker = new PasswordUnlocker(hub, process.env.FARHAND_MACHINE_PASSWORD);
  const underway = new Set<Promise<unknown>>();

  function callerOf(connection: Connection, signal: AbortSignal, progress: Progress): DispatchContext {
    const prompts = unattended(connection, unlocker, ({ machine, card }) => {
      const news = `${machine.hostname}: the ${card.kind} ${card.id} waits. ${whereToAnswer(card)}`;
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

  const runCall: RunCall = async ({ mcpReq }, work) => {
    const progress = new Progress(mcpReq, heartbeat);
    try {
      const connection = await hub();
      const targets = machines === undefined ? undefined : await findMachines(connection, machines, log);
      const fleet = { targets, connect: async () => connection };
      return resultOf(await work(fleet, callerOf(connection, mcpReq.signal, progress)));
    } catch (error) {
      const { kind, message } = toFailure(error);
      return resultOf({ status: "error", output: `error (${kind}): ${message}` });
    } finally {
      progress.end();
    }
  };

  const runTracked: RunCall = (context, work) => {
    const call = runCall(context, work).finally(() => underway.delete(call));
    underway.add(call);
    return call;
  };

  const served = serveStdio(
    () => {
      const server = new McpServer({ name: "farhand", version: VERSION }, { instructions: INSTRUCTIONS });
      registerFleetTools(server, runTracked);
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

function resultOf(report: ToolResult): CallToolResult {
  const { status, output } = typeof report === "string" ? { status: "ok", output: report } : report;
  return { content: [{ type: "text", text: output }], isError: status !== "ok" };
}

/** Tells a client how its call is going, if it asked to be told. */
class Progress {
  private readonly heartbeat: NodeJS.Timeout;
  private sent = 0;
  private latest = "Working.";

  constructor(
    private readonly request: ServerContext["mcpReq"],
    heartbeatMs: number,
  ) {
    // A client may give up on a call that stays silent, as one does while a card waits.
    this.heartbeat = setInterval(() => this.tell(this.latest), heartbeatMs);
  }

  tell(text: string): void {
    const progressToken = this.request._meta?.progressToken;
    this.latest = plainText(text).trim().slice(0, MAX_MESSAGE_LENGTH).toWellFormed();
    if (progressToken === undefined || this.request.signal.aborted) return;
    const params = { progressToken, progress: ++this.sent, message: this.latest };
    // A failure means that the client has gone, which cancels the call.
    this.request.notify({ method: "notifications/progress", params }).catch(() => undefined);
  }

  end(): void {
    clearInterval(this.heartbeat);
  }
}
