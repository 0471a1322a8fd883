import { homedir } from "node:os";
import { visibleWidth } from "@mariozechner/pi-tui";
import type { LocalAttachment } from "../client/session.ts";
import { describeUse, settingChoices } from "../present/settings.ts";
import { plainText } from "../present/text.ts";
import type { LentModels } from "../protocol/http.ts";
import { formatBytes } from "../protocol/messages.ts";
import { nameOf } from "../protocol/records.ts";
import { openCards } from "../protocol/transcript.ts";
import type { Chat } from "./chat.ts";
import { accent, dim, fit, warning, wrap } from "./lines.ts";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
export const SPIN_MS = 100;

/** What is under way, and what waits. */
export function activityLines(
  { view, session, route }: Chat,
  files: readonly LocalAttachment[],
  width: number,
): string[] {
  const { turn, queue, drafts, compacting, lowered, mode } = view.transcript;
  const warn = (text: string) => wrap(plainText(text), width).map(warning);
  const thought = drafts
    .findLast(({ kind }) => kind === "thinking")
    ?.text.slice(-400)
    .trim()
    .split("\n")
    .at(-1);
  const doing = compacting ? "Summarising the conversation…" : thought ? `Thinking: ${thought}` : "Working…";
  const frame = SPINNER.charAt(Math.floor(performance.now() / SPIN_MS) % SPINNER.length);
  const working = turn && view.state === "live" && openCards(view.transcript).length === 0;
  const unconfirmed = [...session.unconfirmed].filter(
    ([id]) => id !== turn?.id && !queue.some((queued) => queued.id === id),
  );
  return [
    ...(working ? [`${accent(frame)} ${dim(`${fit(doing, width - 16)}  esc to stop`)}`] : []),
    ...(turn && lowered
      ? warn(`This turn runs in ${mode} mode, not ${lowered.from}: ${lowered.reason}`)
      : []),
    ...queue.map(({ text }) => dim(fit(`Queued: ${text}`, width))),
    ...unconfirmed.map(([, text]) => dim(fit(`Sending: ${text}`, width))),
    ...files.map(({ name, bytes }) => dim(fit(`Attached: ${name} (${formatBytes(bytes)})`, width))),
    ...(view.state === "offline" ? warn(`${nameOf(route.machine)} is out of reach. Reconnecting…`) : []),
    ...(view.state === "failed" ? warn(view.problem?.message ?? "") : []),
  ];
}

/** Where the chat acts and with which settings, on one line if that fits. */
export function footerLines(
  { transcript, offer, route, shared }: Chat,
  lent: LentModels | undefined,
  width: number,
): string[] {
  const { directory = "", targets } = transcript.session ?? {};
  const short =
    route.local && `${directory}/`.startsWith(`${homedir()}/`)
      ? `~${directory.slice(homedir().length)}`
      : directory;
  const where = targets
    ? `directing ${targets.map(({ hostname }) => hostname).join(", ")}`
    : `${nameOf(route.machine)}:${short}`;
  const model =
    offer &&
    (settingChoices(transcript, offer, lent).model.find(({ current }) => current)?.name ?? "no model set");
  const mode = transcript.mode ?? offer?.mode;
  const settings = [
    mode && `${mode} mode`,
    model,
    transcript.effort && `${transcript.effort} effort`,
    describeUse(transcript),
  ];
  const left = fit([where, shared && "shared", transcript.title].filter(Boolean).join(" · "), width);
  const right = fit(settings.filter(Boolean).join(" · "), width);
  const gap = width - visibleWidth(left + right);
  return (gap >= 2 ? [left + " ".repeat(gap) + right] : [left, right]).map(dim);
}
