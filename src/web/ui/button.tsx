import { Check, Copy, type LucideIcon } from "lucide-react";
import { type ComponentProps, useState } from "react";

// A filled button moves towards the ink under the pointer, since fading would take its words below the needed contrast.
const LOOKS = {
  primary:
    "bg-accent text-on-accent enabled:hover:bg-[color-mix(in_srgb,var(--color-accent)_88%,var(--color-ink))]",
  danger: "bg-bad text-on-accent enabled:hover:bg-[color-mix(in_srgb,var(--color-bad)_88%,var(--color-ink))]",
  plain: "border bg-raised enabled:hover:bg-wash",
  quiet: "text-muted enabled:hover:bg-wash enabled:hover:text-ink",
};

export interface ButtonProps extends ComponentProps<"button"> {
  look?: keyof typeof LOOKS;
  icon?: LucideIcon;
  /** The name of a button that shows only an icon. */
  label?: string;
}

export function Button({
  look = "plain",
  icon: Icon,
  label,
  className = "",
  children,
  ...rest
}: ButtonProps) {
  return (
    <button
      type="button"
      aria-label={label}
      title={label}
      className={`inline-flex h-8 shrink-0 items-center justify-center gap-1.5 rounded-md font-medium text-[13px] transition-colors disabled:opacity-45 ${children ? "px-3" : "w-8"} ${LOOKS[look]} ${className}`}
      {...rest}
    >
      {Icon && <Icon className="size-4" />}
      {children}
    </button>
  );
}

const CONFIRMATION_MS = 2_500;

export function CopyButton({ text, label }: { text: string; label: string }) {
  const [outcome, setOutcome] = useState<"copied" | "refused">();
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("copied");
    } catch {
      setOutcome("refused");
    }
    setTimeout(() => setOutcome(undefined), CONFIRMATION_MS);
  }
  return (
    <span className="inline-flex items-center gap-1">
      <Button look="quiet" icon={outcome === "copied" ? Check : Copy} label={label} onClick={copy} />
      {outcome === "refused" && (
        <span role="status" className="text-muted text-xs">
          {isSecureContext ? "The browser refused." : "Copying needs HTTPS."} Select the text instead.
        </span>
      )}
    </span>
  );
}

export function Copyable({ text, label }: { text: string; label: string }) {
  return (
    <div className="flex flex-wrap items-start gap-1 rounded-lg border bg-panel p-1">
      <pre className="min-w-3/4 flex-1 select-all whitespace-pre-wrap wrap-anywhere px-2 py-1.5 text-xs leading-5">
        {text}
      </pre>
      <CopyButton text={text} label={label} />
    </div>
  );
}
