import { type ComponentProps, useId } from "react";
import { INPUT, Labelled } from "./form.tsx";

/** A checkbox with its label, or with `type="radio"` a radio button. */
export function Checkbox({
  label,
  hint,
  ...input
}: ComponentProps<"input"> & { label: string; hint?: string }) {
  const id = useId();
  return (
    <label className="flex gap-2.5 text-[13px] has-disabled:opacity-60 pointer-coarse:items-center">
      <input
        aria-labelledby={id}
        type="checkbox"
        aria-describedby={hint && `${id}-hint`}
        className="mt-0.5 size-4 shrink-0 accent-accent"
        {...input}
      />
      <span>
        <span id={id} className="block font-medium leading-5">
          {label}
        </span>
        {hint && (
          <span id={`${id}-hint`} className="block text-muted text-xs leading-5">
            {hint}
          </span>
        )}
      </span>
    </label>
  );
}

export function Select(
  props: ComponentProps<"select"> & { label: string; options: readonly { id: string; name: string }[] },
) {
  const { label, options, ...select } = props;
  return (
    <Labelled label={label}>
      {(id) => (
        <select id={id} className={INPUT} {...select}>
          {options.map((option) => (
            <option key={option.id} value={option.id}>
              {option.name}
            </option>
          ))}
        </select>
      )}
    </Labelled>
  );
}

/** A setting that takes effect at once. */
export function Toggle(props: {
  label: string;
  on: boolean;
  disabled?: boolean;
  onChange(on: boolean): void;
}) {
  const { label, on, disabled, onChange } = props;
  return (
    <button
      type="button"
      role="switch"
      aria-label={label}
      aria-checked={on}
      disabled={disabled}
      className="flex shrink-0 items-center rounded-full disabled:opacity-45"
      onClick={() => onChange(!on)}
    >
      <span
        className={`flex h-5 w-8.5 rounded-full p-0.5 transition-colors ${on ? "bg-accent" : "bg-muted/45"}`}
      >
        <span
          className={`size-4 rounded-full bg-white shadow-xs transition-transform ${on ? "translate-x-3.5" : ""}`}
        />
      </span>
    </button>
  );
}

export function SegmentedControl<T extends string>(props: {
  label: string;
  /** The name of each value, in the order shown. */
  options: Partial<Record<T, string>>;
  value: T;
  onChange(value: NoInfer<T>): void;
}) {
  return (
    <fieldset aria-label={props.label} className="flex min-h-8 w-fit rounded-md border bg-panel p-0.5">
      {(Object.entries(props.options) as [T, string][]).map(([value, name]) => (
        <button
          key={value}
          type="button"
          aria-pressed={value === props.value}
          className="rounded-sm px-2.5 font-medium text-[13px] text-muted hover:text-ink aria-pressed:bg-raised aria-pressed:text-ink aria-pressed:ring-1 aria-pressed:ring-line"
          onClick={() => props.onChange(value)}
        >
          {name}
        </button>
      ))}
    </fieldset>
  );
}
