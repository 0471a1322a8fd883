import { FarhandError } from "../../base/errors.ts";
import type { LentModel } from "../../protocol/routes/admin.ts";
import { Field } from "../ui/field.tsx";
import type { Filled } from "../ui/form.tsx";

type Limits = Pick<LentModel, "context" | "max_output">;

export function LimitFields({ limits }: { limits?: Limits }) {
  const field = (name: keyof Limits, label: string) => (
    <Field
      label={label}
      name={name}
      inputMode="numeric"
      placeholder="Automatic"
      defaultValue={limits?.[name] ?? ""}
    />
  );
  return (
    <fieldset aria-label="Limits" className="space-y-1.5">
      <div className="grid grid-cols-2 gap-3">
        {field("context", "Context size")}
        {field("max_output", "Output limit")}
      </div>
      <p className="text-muted text-xs">In tokens. If empty, the provider is asked, and then a catalogue.</p>
    </fieldset>
  );
}

export function readLimits({ text }: Filled): Limits {
  const tokens = (name: keyof Limits) => {
    const given = text(name).trim();
    if (/^(\d+|\d{1,3}(,\d{3})+)$/.test(given)) return Number(given.replaceAll(",", ""));
    if (given) throw new FarhandError("invalid", `"${given}" is not a number of tokens. Write it as 32768.`);
    return null;
  };
  return { context: tokens("context"), max_output: tokens("max_output") };
}
