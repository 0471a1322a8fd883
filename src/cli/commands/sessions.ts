import type { Command } from "commander";
import { pause } from "../../base/async.ts";
import { isKind } from "../../base/errors.ts";
import { SessionId } from "../../base/ids.ts";
import { timeAgo } from "../../base/time.ts";
import { allChats, machinesById } from "../../client/lists.ts";
import { hubAccess } from "../../client/node/hub-access.ts";
import { readCredentials } from "../../config/credentials.ts";
import { farhandPaths } from "../../config/paths.ts";
import { describeSettings } from "../../present/events.ts";
import { knownEvents } from "../../protocol/events.ts";
import { titleOf } from "../../protocol/messages.ts";
import { EFFORTS, type Effort } from "../../protocol/model.ts";
import type { Mode } from "../../protocol/policy.ts";
import { type ChatAccess, type Machine, nameOf, type SessionSummary } from "../../protocol/records.ts";
import { advance, EMPTY_TRANSCRIPT } from "../../protocol/transcript.ts";
import { type ClientOptions, withHub } from "../connections/hub.ts";
import { modeOption, withClientOptions } from "../parsing/options.ts";
import { oneOf } from "../parsing/values.ts";
import { oneLine, print, printJson, printOutcome, printTable, remark } from "../process/output.ts";
import { noSuchSession, shortSessionId } from "../sessions/ids.ts";
import { findIn, hubSessions, localSessions, type SessionSource } from "../sessions/sources.ts";
import { printTranscript } from "../sessions/transcript.ts";

const QUEUED = " Its machine follows when it is next in reach.";
const COPY_POLL_MS = 200;
const COPY_RETRIES = 25;

type ListOptions = ClientOptions & { all?: boolean };

export function sessionsCommand(sessions: Command): void {
  sessions.description("List, show, switch, rename and delete sessions");
  withClientOptions(sessions.command("list"))
    .description("List this machine's sessions, and yours on the hub")
    .option("--all", "also those that fan-outs made")
    .action(list);
  withClientOptions(sessions.command("show <id>")).description("Print a session's transcript").action(show);
  withClientOptions(sessions.command("set <id>"))
    .description("Switch a session's mode, model or effort, from its next step on")
    .addOption(modeOption())
    .option("--model <model>", 'PROVIDER/MODEL, hub/NAME, or "default"')
    .option("--effort <effort>", `${EFFORTS.join(", ")} or default`, oneOf([...EFFORTS, "default"]))
    .action(async (id, options, command) => {
      if (!options.mode && !options.model && !options.effort)
        command.error("error: give --mode, --model or --effort");
      await configure(id, options);
    });
  withClientOptions(sessions.command("rename <id> <title...>"))
    .description("Give a session a title")
    .action((id, words, options) => rename(id, words.join(" "), options));
  withClientOptions(sessions.command("share <id>"))
    .description("Open a chat of yours to the workspace, or close it again")
    .argument("<access>", "watch, drive or off", oneOf(["watch", "drive", "off"]))
    .action(share);
  withClientOptions(sessions.command("delete <id>"))
    .description("Delete a session from its machine and from the hub")
    .action(remove);
}

async function list(options: ListOptions): Promise<void> {
  const paths = farhandPaths();
  const local = await (await localSessions(paths))?.list({ all: options.all });
  const { chats, machines } = await hubListing(options, local !== undefined);
  const sessions = [...new Map([...chats, ...(local ?? [])].map((found) => [found.id, found])).values()];
  sessions.sort((a, b) => b.updated.localeCompare(a.updated));
  if (options.json) return printJson(sessions);
  if (sessions.length === 0) return remark('No sessions yet. "farhand ask MACHINE PROMPT" starts one.');

  const here = readCredentials(paths)?.machine?.hostname ?? "here";
  const { isTTY } = process.stdout;
  printTable(
    ["id", "machine", "updated", "state", "title"],
    sessions.map(({ id, machine, updated, running, diverged, title }) => [
      isTTY ? shortSessionId(id) : id,
      nameOf(machines.get(machine) ?? { hostname: here }),
      isTTY ? timeAgo(updated) : updated,
      diverged
        ? { text: "diverged", style: "yellow" }
        : running
          ? { text: "running", style: "green" }
          : "idle",
      title,
    ]),
  );
}

function show(given: string, options: ClientOptions): Promise<void> {
  return withSession(given, options, async (source, session) => {
    let transcript = EMPTY_TRANSCRIPT;
    for (let more = true; more; ) {
      const page = await source.page(session, transcript.seq);
      if (options.json) for (const event of page.events) printJson({ session, ...event });
      transcript = advance(transcript, page) ?? transcript;
      more = page.more;
    }
    if (!options.json) printTranscript(transcript);
  });
}

function configure(
  given: string,
  options: ClientOptions & { mode?: Mode; model?: string; effort?: Effort | "default" },
): Promise<void> {
  return withSession(given, options, async (source, session) => {
    const model = options.model === "default" ? null : options.model;
    const effort = options.effort === "default" ? null : options.effort;
    const seq = await source.configure(session, { mode: options.mode, model, effort });
    const [event] = knownEvents((await source.page(session, seq - 1)).events);
    if (options.json) printJson({ session, ...event });
    else if (event?.type === "settings") print(oneLine(describeSettings(event)));
  });
}

function rename(given: string, title: string, options: ClientOptions): Promise<void> {
  return withSession(given, options, async (source, session) => {
    const queued = (await source.rename(session, title)) === "queued";
    const words = `Renamed ${session}.${queued ? QUEUED : ""}`;
    printOutcome(options, { id: session, title: titleOf(title), queued }, words);
  });
}

function share(given: string, wanted: ChatAccess | "off", options: ClientOptions): Promise<void> {
  const access = wanted === "off" ? null : wanted;
  return withSession(given, options, async (source, session) => {
    await withHub(options, async (hub) => {
      for (let retries = 0; ; retries++) {
        try {
          return await hub.call("chats.share", { session, access });
        } catch (error) {
          if (!access || !isKind(error, "not_found") || retries === COPY_RETRIES) throw error;
          // The hub has yet to copy the session from its machine.
          if (retries === 0 && !(await source.publish(session))) throw error;
          await pause(COPY_POLL_MS);
        }
      }
    });
    const words = access ? `The workspace can ${access} ${session}.` : `${session} is private.`;
    printOutcome(options, { id: session, access }, words);
  });
}

function remove(given: string, options: ClientOptions): Promise<void> {
  return withSession(given, options, async (source, session) => {
    const queued = (await source.delete(session)) === "queued";
    const words = `Deleted ${session}.${queued ? QUEUED : ""}`;
    printOutcome(options, { id: session, deleted: true, queued }, words);
  });
}

/** The hub's chats, and their machines. If `optional`, a hub that is out of reach gives none and a warning. */
async function hubListing(options: ListOptions, optional: boolean) {
  const nothing = { chats: [] as SessionSummary[], machines: new Map<string, Machine>() };
  if (!hubAccess(options)) return nothing;
  return withHub(options, async (hub) => {
    const chats = await allChats(hub, { all: options.all });
    return {
      chats,
      machines: await machinesById(
        hub,
        chats.map(({ machine }) => machine),
      ),
    };
  }).catch((error) => {
    if (!optional || !isKind(error, "offline")) throw error;
    remark(`${error.message} Only this machine's sessions are listed.`, "yellow");
    return nothing;
  });
}

/** Finds a session on this machine first, and then on the hub. */
async function withSession(
  given: string,
  options: ClientOptions,
  work: (source: SessionSource, id: string) => Promise<void>,
) {
  const local = await localSessions(farhandPaths());
  const here = local && (await findIn(local, given));
  if (here) return work(local, here);
  if (!hubAccess(options)) throw noSuchSession(given);
  return withHub(options, async (hub) => {
    const source = hubSessions(hub);
    const id = SessionId.safeParse(given).data ?? (await findIn(source, given));
    if (!id) throw noSuchSession(given);
    return work(source, id);
  });
}
