import { CircleAlert, CloudOff, Info, LoaderCircle, type LucideIcon, TriangleAlert } from "lucide-react";
import { createContext, type ReactNode, use } from "react";
import { isKind, plainMessageOf } from "../../base/errors.ts";
import type { Fetched } from "../data/queries.ts";
import { Button } from "./button.tsx";
import logo from "./logo.svg";

/** Whether what the page shows may be out of date. The shell provides it. */
export const Stale = createContext(false);

export function Logo({ className }: { className: string }) {
  return <img src={logo} alt="" className={className} />;
}

export function Spinner({ label }: { label: string }) {
  return (
    <LoaderCircle
      role="img"
      aria-label={label}
      className="size-3.5 shrink-0 text-muted motion-safe:animate-spin"
    />
  );
}

const PRESENCE = {
  online: "bg-good",
  offline: "border border-muted",
  "state unknown": "bg-muted/40",
};

export function PresenceDot({ online }: { online: boolean }) {
  const state = use(Stale) ? "state unknown" : online ? "online" : "offline";
  return <span role="img" aria-label={state} className={`size-2 shrink-0 rounded-full ${PRESENCE[state]}`} />;
}

const BADGES = {
  plain: "bg-wash text-muted",
  accent: "bg-accent/12 text-accent",
  good: "bg-good/12 text-good",
  warn: "bg-warn/12 text-warn",
};

export function Badge({ tone = "plain", children }: { tone?: keyof typeof BADGES; children: ReactNode }) {
  return (
    <span
      className={`shrink-0 whitespace-nowrap rounded px-1.5 font-medium text-[11px] leading-4.5 ${BADGES[tone]}`}
    >
      {children}
    </span>
  );
}

const TONES = {
  info: { icon: Info, box: "bg-panel", mark: "text-muted" },
  warning: { icon: TriangleAlert, box: "border-warn/30 bg-warn/8", mark: "text-warn" },
  error: { icon: CircleAlert, box: "border-bad/30 bg-bad/8", mark: "text-bad" },
};

export function Notice(props: { tone: keyof typeof TONES; action?: ReactNode; children: ReactNode }) {
  const { icon: Icon, box, mark } = TONES[props.tone];
  return (
    <div
      role={props.tone === "error" ? "alert" : "status"}
      className={`flex flex-wrap items-center gap-2 rounded-lg border px-3 py-2 text-[13px] ${box}`}
    >
      <div className="flex min-w-48 flex-1 gap-2">
        <Icon className={`mt-0.5 size-4 shrink-0 ${mark}`} />
        <p className="wrap-anywhere leading-5">{props.children}</p>
      </div>
      {props.action}
    </div>
  );
}

export function ErrorNotice({ error }: { error: Error | null }) {
  return error && <Notice tone="error">{plainMessageOf(error)}</Notice>;
}

export function EmptyState(props: {
  icon: LucideIcon;
  title: string;
  text?: ReactNode;
  children?: ReactNode;
}) {
  const { icon: Icon, title, text, children } = props;
  return (
    <div className="m-auto flex max-w-md flex-col items-center gap-2 p-6 text-center">
      <span className="mb-1 rounded-xl border bg-panel p-2.5 text-muted">
        <Icon className="size-5" />
      </span>
      <h2 className="wrap-anywhere font-semibold text-base">{title}</h2>
      {text && <p className="wrap-anywhere text-muted leading-relaxed">{text}</p>}
      {children && <div className="mt-2">{children}</div>}
    </div>
  );
}

/** Shows a query's answer. If a refresh fails, the answer stays under a warning, and so does any form in it. */
export function Loaded<T>({ query, children }: { query: Fetched<T>; children(data: T): ReactNode }) {
  const { error, refetch } = query;
  const data = isKind(error, "auth", "denied", "not_found") ? undefined : query.data;
  return (
    <>
      {error && (
        <Notice tone="error" action={<Button onClick={refetch}>Try again</Button>}>
          {error.message} {data !== undefined && "What is shown may be out of date."}
        </Notice>
      )}
      {data === undefined ? !error && <Loading /> : children(data)}
    </>
  );
}

export function OutOfReach() {
  return (
    <EmptyState icon={CloudOff} title="Not known right now" text="This shows once the hub answers again." />
  );
}

/** For a claim about the present, such as that nothing waits, which must not be made from old data. */
export function IfCurrent({ children }: { children: ReactNode }) {
  return use(Stale) ? <OutOfReach /> : children;
}

export function Loading() {
  if (use(Stale)) return <OutOfReach />;
  return (
    <div className="flex h-28 items-center justify-center">
      <Spinner label="Loading" />
    </div>
  );
}
