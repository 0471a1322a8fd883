import { type ComponentProps, useId } from "react";

export const INPUT =
  "h-9 w-full min-w-0 rounded-md border bg-raised px-2.5 text-base placeholder:text-muted sm:text-sm";

export function Field({ label, hint, ...input }: ComponentProps<"input"> & { label: string; hint?: string }) {
  const id = useId();
  return (
    <div className="space-y-1.5">
      <label htmlFor={id} className="block font-medium text-[13px]">
        {label}
      </label>
      <input
        id={id}
        className={INPUT}
        spellCheck={false}
        autoComplete="off"
        autoCapitalize="off"
        {...input}
      />
      {hint && <p className="text-muted text-xs">{hint}</p>}
    </div>
  );
}
