import { LoaderCircle } from "lucide-react";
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
