import {
  ChevronRight,
  Clock,
  FilePen,
  FileText,
  Folder,
  Globe,
  ListChecks,
  type LucideIcon,
  MessageCircleQuestion,
  Search,
  Server,
  ShieldCheck,
  ShieldOff,
  SquareTerminal,
  Wrench,
} from "lucide-react";
import { type ComponentType, lazy, memo, Suspense, useId, useState } from "react";
import { RIGHTS } from "../../present/cards.ts";
import { CONFINEMENT_LABELS, TOOL_ENDINGS } from "../../present/events.ts";
import { plainText, revealText } from "../../present/text.ts";
import { wordsFor } from "../../present/tool-calls.ts";
import type { ToolItem } from "../../protocol/transcript.ts";
import { DiffLines } from "../cards/approval.tsx";
import { Markdown } from "../markdown/markdown.tsx";
import { Spinner } from "../ui/status.tsx";
import { DownloadButton, Downloads } from "./download.tsx";

const FleetResults = lazy(() => import("../fleet/fleet-results.tsx"));

const LIVE_TAIL_LENGTH = 8_000;
/** The tools whose `path` is one file. */
const FILE_TOOLS = ["read_file", "file_write", "file_edit"];

const ICONS = new Map<string, LucideIcon>([
  ["read_file", FileText],
  ["file_write", FilePen],
  ["file_edit", FilePen],
  ["list_dir", Folder],
  ["glob", Search],
  ["grep", Search],
  ["execute_command", SquareTerminal],
  ["jobs", ListChecks],
  ["time", Clock],
  ...["ask_agent", "ask_agent_stream", "ask_agents", "connect", "ssh_session"].map(
    (tool): [string, LucideIcon] => [tool, Server],
  ),
  ["web_fetch", Globe],
  ["web_search", Globe],
  ["ask_user", MessageCircleQuestion],
  ["propose_plan", ListChecks],
]);

const ENDING_COLOURS = {
  error: "text-bad",
  denied: "text-warn",
  cancelled: "text-muted",
  unknown: "text-warn",
};

interface Props {
  call: ToolItem;
  /** The output so far of a call that is running. */
  streamed?: string;
  /** A card for it is open. */
  waiting: boolean;
  /** It proposed a plan, which was accepted. */
  approved: boolean;
  /** Shows the session on another machine that carries a call out. */
  Nested: ComponentType<{ session: string }>;
}

export const ToolCard = memo(function ToolCard({ call, streamed, waiting, approved, Nested }: Props) {
  const [chosen, setChosen] = useState<boolean>();
  const open =
    chosen ?? (approved || call.typed === true || (streamed ?? call.results ?? call.diff) !== undefined);
  const bodyId = useId();
  const Icon = ICONS.get(call.tool) ?? Wrench;
  const Shield = call.confinement === "none" ? ShieldOff : ShieldCheck;
  const output = plainText(streamed?.slice(-LIVE_TAIL_LENGTH) ?? call.output);
  const { action, subject } = wordsFor(waiting ? { ...call, status: "waiting" } : call);
  const plan: unknown = call.tool === "propose_plan" && call.status !== "error" && Object(call.input).plan;
  const hideOutput =
    plan || call.results || call.diff || (call.remote && ["running", "ok"].includes(call.status));
  const path: unknown = FILE_TOOLS.includes(call.tool) && Object(call.input).path;

  return (
    <Downloads>
      <article aria-label={`Tool ${call.tool}`} className="rounded-lg border text-[13px]">
        <div className="flex items-center">
          <button
            type="button"
            aria-expanded={open}
            aria-controls={bodyId}
            className="flex h-9 min-w-0 flex-1 items-center gap-2 rounded-lg px-2.5 text-left hover:bg-panel"
            onClick={() => setChosen(!open)}
          >
            <Icon className="size-4 shrink-0 text-muted" />
            <span title={call.tool} className={`truncate font-medium ${subject ? "max-w-1/2 shrink-0" : ""}`}>
              {revealText(action.slice(0, 300))}
            </span>
            <span className="flex-1 truncate font-mono text-muted text-xs">
              {revealText(subject.slice(0, 300))}
            </span>
            {call.confinement && (
              <span
                title={`It ran ${RIGHTS[call.confinement]}.`}
                className="flex shrink-0 items-center gap-1 text-muted text-xs"
              >
                <Shield className="size-3.5" />
                <span className="max-sm:sr-only">{CONFINEMENT_LABELS[call.confinement]}</span>
              </span>
            )}
            <Status status={call.status} waiting={waiting} />
            <ChevronRight
              className={`size-3.5 shrink-0 text-muted transition-transform ${open ? "rotate-90" : ""}`}
            />
          </button>
          {typeof path === "string" && <DownloadButton path={path} disabled={call.status === "running"} />}
        </div>
        <div id={bodyId} className="divide-y rounded-b-lg border-t bg-panel empty:hidden">
          {open && call.diff && <DiffLines text={call.diff} />}
          {open && typeof plan === "string" && (
            <article aria-label="Proposed plan" className="p-3 text-sm">
              <Markdown text={plan} />
            </article>
          )}
          {open && !plan && !call.typed && !call.diff && (
            <Block label="Input" text={describeInput(call.input)} />
          )}
          {open && call.remote && (
            <div className="bg-page p-3">
              <Nested session={call.remote} />
            </div>
          )}
          {open && call.results && (
            <Suspense>
              <FleetResults results={call.results} />
            </Suspense>
          )}
          {open && !hideOutput && output !== "" && (
            <Block label="Result" text={output} fromEnd={streamed !== undefined} />
          )}
        </div>
      </article>
    </Downloads>
  );
});

function Status({ status, waiting }: { status: ToolItem["status"]; waiting: boolean }) {
  if (status === "ok") return null;
  if (status === "running")
    return waiting ? <span className="text-muted text-xs">Waiting</span> : <Spinner label="Running" />;
  return <span className={`shrink-0 text-xs ${ENDING_COLOURS[status]}`}>{TOOL_ENDINGS[status]}</span>;
}

function Block({ label, text, fromEnd }: { label: string; text: string; fromEnd?: boolean }) {
  return (
    <figure aria-label={label} className="px-3 py-2">
      <figcaption className="mb-1 font-medium text-[11px] text-muted">{label}</figcaption>
      <div className={`flex max-h-72 overflow-auto ${fromEnd ? "flex-col-reverse" : "flex-col"}`}>
        <pre className="text-xs leading-5">{text}</pre>
      </div>
    </figure>
  );
}

function describeInput(input: unknown): string {
  if (typeof input === "string") return revealText(input);
  const lines = Object.entries(Object(input)).map(
    ([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  return revealText(lines.join("\n")) || "None";
}
