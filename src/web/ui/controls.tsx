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
    <div className="flex gap-2.5 text-[13px] has-disabled:opacity-60">
      <input
        id={id}
        type="checkbox"
        aria-describedby={hint && `${id}-hint`}
        className="mt-0.5 size-4 shrink-0 accent-accent"
        {...input}
      />
      <div>
        <label htmlFor={id} className="block font-medium leading-5">
          {label}
        </label>
        {hint && (
          <p id={`${id}-hint`} className="text-muted text-xs leading-5">
            {hint}
          </p>
        )}
      </div>
    </div>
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
      className={`flex h-5 w-8.5 shrink-0 rounded-full p-0.5 transition-colors disabled:opacity-45 ${on ? "bg-accent" : "bg-muted/45"}`}
      onClick={() => onChange(!on)}
    >
      <span
        className={`size-4 rounded-full bg-white shadow-xs transition-transform ${on ? "translate-x-3.5" : ""}`}
      />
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
    <fieldset aria-label={props.label} className="flex h-8 w-fit rounded-md border bg-panel p-0.5">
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
