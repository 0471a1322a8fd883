import { inParallel } from "../../base/async.ts";
import { FarhandError, isKind, rootCause } from "../../base/errors.ts";
import { parseWebhook } from "../../fleet/routine-checks.ts";
import { type ActorContext, recordChange } from "../auth/audit.ts";
import { blocked } from "../auth/permissions.ts";
import type { HubContext } from "../context/context.ts";
import { findRow, updateRows } from "../store/rows.ts";
import { readSetting, writeSetting } from "../store/settings.ts";
import type { Db, Tables } from "../store/tables.ts";

const POST_MS = 15_000;
const AT_ONCE = 8;
/** The waits after each failure, in seconds. The last is repeated. */
const RETRY_SECONDS = [2, 10, 30, 120, 600, 1_800, 3_600];
/** It goes by a notice's age, or those that wait behind it would each take as long again. */
const RETRY_FOR_MS = 8 * 60 * 60 * 1000;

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
export async function checkWebhook(db: Db, user: { admin: boolean }, address: string): Promise<URL> {
  const url = parseWebhook(address);
  const hosts = await allowedHosts(db);
  if (user.admin || hosts.includes(url.host)) return url;
  throw await blocked(
    db,
    `Webhooks at ${url.host} are not allowed.`,
    "Agents",
    `set webhook-hosts ${[...hosts, url.host].join()}`,
  );
}

/**
 * Posts the notices whose time has come, each routine's in order. One can arrive twice, if a hub dies between posting
 * it and recording that.
 */
export async function postNotices(hub: HubContext, stopping: AbortSignal): Promise<void> {
  const due = await hub.db
    .selectFrom("notices")
    .selectAll()
    .where("post_at", "<=", Date.now())
    .where(({ not, exists, selectFrom }) =>
      not(
        exists(
          selectFrom("notices as earlier")
            .select("earlier.id")
            .whereRef("earlier.routine_id", "=", "notices.routine_id")
            .whereRef("earlier.number", "<", "notices.number")
            .where("earlier.post_at", "is not", null),
        ),
      ),
    )
    .orderBy("at")
    .limit(100)
    .execute();
  await inParallel(due, AT_ONCE, async (notice) => {
    const { id, attempts, user_id } = notice;
    if (stopping.aborted) return;
    const claim = { attempts: attempts + 1, post_at: Date.now() + 2 * POST_MS };
    if (!(await updateRows(hub.db, "notices", { id, attempts }, claim)).numUpdatedRows) return;
    const { problem = null, isTransient } = await post(hub, notice, stopping);
    const triesAgain = isTransient && Date.now() - notice.at < RETRY_FOR_MS;
    const seconds = triesAgain && (RETRY_SECONDS[attempts] ?? RETRY_SECONDS.at(-1));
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
  const author = await findRow(db, "users", { id: notice.user_id });
  if (!author || (author.disabled && !notice.outlasts_access))
    return { problem: "Its author's access has ended." };
  try {
    const url = await checkWebhook(
      db,
      { admin: author.admin === 1 },
      vault.open(notice.webhook ?? "", "Its address"),
    );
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
