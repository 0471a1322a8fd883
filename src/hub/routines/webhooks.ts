import { inParallel } from "../../base/async.ts";
import { FarhandError, isKind, rootCause } from "../../base/errors.ts";
import { type ActorContext, recordChange } from "../auth/audit.ts";
import { blocked } from "../auth/permissions.ts";
import { findMember, type Member } from "../auth/users.ts";
import type { HubContext } from "../context/context.ts";
import { updateRows } from "../store/rows.ts";
import { readSetting, writeSetting } from "../store/settings.ts";
import type { Db, Tables } from "../store/tables.ts";

const POST_MS = 15_000;
const AT_ONCE = 8;
/** The waits after each failure, in seconds. They add up to about eight hours. */
const RETRY_SECONDS = [2, 10, 30, 120, 600, 1_800, ...Array<number>(7).fill(3_600)];

type Notice = Tables["notices"];

export async function allowedHosts(db: Db): Promise<string[]> {
  return JSON.parse((await readSetting(db, "webhook_hosts")) ?? "[]");
}

export async function allowHosts(context: ActorContext, given: string[]): Promise<string[]> {
  const hosts = [...new Set(given.flatMap((text) => text.trim() || []).map(hostIn))];
  await writeSetting(context.db, "webhook_hosts", JSON.stringify(hosts));
  await recordChange(context, "webhooks.allow", "hub", { hosts });
  return hosts;
}

function hostIn(text: string): string {
  const host = URL.parse(text.includes("://") ? text : `https://${text}`)?.host;
  if (host && !host.includes("*")) return host;
  throw new FarhandError(
    "invalid",
    `"${text}" is not a host. Expected one such as hooks.slack.com or chat.example.com:8065.`,
  );
}

/** Throws unless this person may have the hub post there. Otherwise anyone could reach whatever is on the hub's network. */
export async function checkWebhook(db: Db, { user }: Member, address: string): Promise<URL> {
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password)
    throw new FarhandError(
      "invalid",
      "A webhook's address must start with https:// or http://, and have no user name in it.",
    );
  const hosts = await allowedHosts(db);
  if (user.admin || hosts.includes(url.host)) return url;
  throw await blocked(
    db,
    `Webhooks at ${url.host} are not allowed.`,
    "Agents",
    `set webhook-hosts ${[...hosts, url.host].join()}`,
  );
}

/** Posts the notices whose time has come. One can arrive twice, if a hub dies between posting it and recording that. */
export async function postNotices(hub: HubContext, stopping: AbortSignal): Promise<void> {
  const due = await hub.db
    .selectFrom("notices")
    .selectAll()
    .where("post_at", "<=", Date.now())
    .orderBy("at")
    .limit(100)
    .execute();
  await inParallel(due, AT_ONCE, async (notice) => {
    const { id, attempts, user_id } = notice;
    if (stopping.aborted) return;
    const claim = { attempts: attempts + 1, post_at: Date.now() + 2 * POST_MS };
    if (!(await updateRows(hub.db, "notices", { id, attempts }, claim)).numUpdatedRows) return;
    const { problem = null, isTransient } = await post(hub, notice, stopping);
    const seconds = isTransient ? RETRY_SECONDS[attempts] : undefined;
    await updateRows(
      hub.db,
      "notices",
      { id },
      { problem, post_at: seconds ? Date.now() + seconds * 1000 : null },
    );
    hub.bus.publish("user", user_id, { name: "routines.changed", params: {} });
  });
}

async function post({ db, vault, site }: HubContext, notice: Notice, stopping: AbortSignal) {
  const author = await findMember(db, notice);
  if (!author) return { problem: "Its author's access has ended." };
  try {
    const url = await checkWebhook(db, author, vault.open(notice.webhook ?? ""));
    const link = new URL(notice.page, site.configuredUrl ?? notice.hub_url).href;
    const { status, ok, body } = await fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(messageFor(notice, link)),
      // A redirect could lead anywhere.
      redirect: "manual",
      signal: AbortSignal.any([stopping, AbortSignal.timeout(POST_MS)]),
    });
    await body?.cancel();
    return ok
      ? {}
      : {
          problem: `${url.host} answered ${status}.`,
          isTransient: status >= 500 || status === 408 || status === 429,
        };
  } catch (error) {
    return { problem: rootCause(error), isTransient: !isKind(error, "denied", "config", "invalid") };
  }
}

/** Slack and Mattermost both take this. Whatever a machine or an alert has said stands in a block of code. */
export function messageFor({ title, body }: Pick<Notice, "title" | "body">, link: string) {
  const inert = `${title}\n\n${body}`
    .replace(/[^\n\t\P{C}]/gu, "")
    .replaceAll("`", "\u02CB")
    // Slack acts on these even in code, and Mattermost would show their escapes.
    .replaceAll("<", "\u2039")
    .replaceAll(">", "\u203A")
    .replace(/@|:(?=\/\/)|&(?=\w+;)/g, "$&\u200B");
  return { text: `Farhand: ${link}\n\`\`\`\n${inert}\n\`\`\``, unfurl_links: false };
}
