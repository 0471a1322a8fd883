import type { LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";

const LOOKS = {
  primary: "bg-accent text-on-accent enabled:hover:opacity-90",
  danger: "bg-bad text-on-accent enabled:hover:opacity-90",
  plain: "border bg-raised enabled:hover:bg-wash",
  quiet: "text-muted enabled:hover:bg-wash enabled:hover:text-ink",
};

interface Props extends ComponentProps<"button"> {
  look?: keyof typeof LOOKS;
  icon?: LucideIcon;
  /** The name of a button that shows only an icon. */
  label?: string;
}

export function Button({ look = "plain", icon: Icon, label, className = "", children, ...rest }: Props) {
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
