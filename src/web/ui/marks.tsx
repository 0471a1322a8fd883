import { LoaderCircle } from "lucide-react";
import type { ReactNode } from "react";
import logo from "./logo.svg";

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

export function PresenceDot({ online }: { online: boolean }) {
  return (
    <span
      role="img"
      aria-label={online ? "online" : "offline"}
      className={`size-2 shrink-0 rounded-full ${online ? "bg-good" : "border border-muted"}`}
    />
  );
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
