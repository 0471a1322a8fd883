import { pause } from "../../base/async.ts";
import { isKind } from "../../base/errors.ts";
import { randomId, SessionId } from "../../base/ids.ts";
import { timeAgo } from "../../base/time.ts";
import { readCredentials } from "../../config/credentials.ts";
import { farhandPaths } from "../../config/paths.ts";
import { describeSettings } from "../../present/events.ts";
import { knownEvents } from "../../protocol/events.ts";
import { titleOf } from "../../protocol/messages.ts";
import type { Effort } from "../../protocol/model.ts";
import type { Mode } from "../../protocol/modes.ts";
import type { ChatAccess, Machine, SessionSummary } from "../../protocol/records.ts";
import { nameOf } from "../../protocol/records.ts";
import { advance, EMPTY_TRANSCRIPT } from "../../protocol/transcript.ts";
import { hubAccess, type WindowOptions, withHub } from "../hub-access.ts";
import { failingAsJson } from "../output/failure.ts";
import { oneLine, print, printJson, printTable, remark } from "../output/terminal.ts";
import { printTranscript } from "../output/transcript.ts";
import { noSuchSession, shortSessionId } from "../session-ids.ts";
import { findIn, hubSessions, localSessions, type SessionSource } from "../session-sources.ts";

const QUEUED = " Its machine follows when it is next in reach.";
const COPY_POLL_MS = 200;
const COPY_ATTEMPTS = 25;

export function list(options: WindowOptions): Promise<void> {
  return failingAsJson(options.json, async () => {
    const paths = farhandPaths();
    const local = await localSessions(paths)?.list();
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
        nameOf(machines.find((known) => known.id === machine) ?? { hostname: here }),
        isTTY ? timeAgo(updated) : updated,
        diverged
          ? { text: "diverged", style: "yellow" }
          : running
            ? { text: "running", style: "green" }
            : "idle",
        title,
      ]),
    );
  });
}

export function show(given: string, options: WindowOptions): Promise<void> {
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

export function configure(
  given: string,
  options: WindowOptions & { mode?: Mode; model?: string; effort?: Effort | "default" },
): Promise<void> {
  return withSession(given, options, async (source, session) => {
    const model = options.model === "default" ? null : options.model;
    const effort = options.effort === "default" ? null : options.effort;
    const { seq } = await source.configure({ session, id: randomId(), mode: options.mode, model, effort });
    const [event] = knownEvents((await source.page(session, seq - 1)).events);
    if (options.json) printJson({ session, ...event });
    else if (event?.type === "settings") print(oneLine(describeSettings(event)));
  });
}

export function rename(given: string, title: string, options: WindowOptions): Promise<void> {
  return withSession(given, options, async (source, session) => {
    const queued = (await source.rename(session, title)) === "queued";
    if (options.json) printJson({ id: session, title: titleOf(title), queued });
    else print(`Renamed ${session}.${queued ? QUEUED : ""}`);
  });
}

export function share(given: string, wanted: ChatAccess | "off", options: WindowOptions): Promise<void> {
  const access = wanted === "off" ? null : wanted;
  return withSession(given, options, async (source, session) => {
    await withHub(options, async (hub) => {
      const ask = () => hub.call("chats.share", { session, access });
      await ask().catch(async (error) => {
        if (!access || !isKind(error, "not_found") || !(await source.publish(session))) throw error;
        await onceCopied(ask);
      });
    });
    if (options.json) printJson({ id: session, access });
    else print(access ? `The workspace can ${access} ${session}.` : `${session} is private.`);
  });
}

export function remove(given: string, options: WindowOptions): Promise<void> {
  return withSession(given, options, async (source, session) => {
    const queued = (await source.delete(session)) === "queued";
    if (options.json) printJson({ id: session, deleted: true, queued });
    else print(`Deleted ${session}.${queued ? QUEUED : ""}`);
  });
}

/** Asks again while the hub has yet to copy the session from its machine. */
async function onceCopied(ask: () => Promise<unknown>, attempts = COPY_ATTEMPTS): Promise<unknown> {
  await pause(COPY_POLL_MS);
  return ask().catch((error) => {
    if (attempts === 1 || !isKind(error, "not_found")) throw error;
    return onceCopied(ask, attempts - 1);
  });
}

/** A hub that is out of reach doesn't hide this machine's own sessions. */
async function hubListing(options: WindowOptions, optional: boolean) {
  const nothing: { chats: SessionSummary[]; machines: Machine[] } = { chats: [], machines: [] };
  if (!hubAccess(options)) return nothing;
  return withHub(options, async (hub) => ({
    chats: await hub.call("chats.list", {}),
    machines: await hub.call("machines.list", {}),
  })).catch((error) => {
    if (!optional || !isKind(error, "offline")) throw error;
    remark(`${error.message} Only this machine's sessions are listed.`, "yellow");
    return nothing;
  });
}

/** Looks on this machine first, and then on the hub. */
function withSession(
  given: string,
  options: WindowOptions,
  work: (source: SessionSource, id: string) => Promise<void>,
) {
  return failingAsJson(options.json, async () => {
    const local = localSessions(farhandPaths());
    const here = local && (await findIn(local, given));
    if (here) return work(local, here);
    if (!hubAccess(options)) throw noSuchSession(given);
    return withHub(options, async (hub) => {
      const source = hubSessions(hub);
      const id = SessionId.safeParse(given).data ?? (await findIn(source, given));
      if (!id) throw noSuchSession(given);
      return work(source, id);
    });
  });
}
