import type { Choice, Setting, Switch } from "../../present/choices.ts";

export const SETTING_NAMES: Record<Setting, string> = { mode: "Mode", model: "Model", effort: "Effort" };

interface Props {
  setting: Setting;
  choices: Choice[];
  disabled: boolean;
  onSwitch(change: Switch): void;
}

export function SwitchSelect({ setting, choices, disabled, onSwitch }: Props) {
  const current = choices.find((choice) => choice.current);
  if (!current) return null;
  return (
    <select
      aria-label={SETTING_NAMES[setting]}
      title={current.description}
      disabled={disabled}
      className={`field-sizing-content h-8 min-w-0 truncate rounded-md bg-raised px-1.5 text-muted text-xs enabled:hover:bg-wash ${setting === "mode" ? "shrink-0" : ""}`}
      value={current.name}
      onChange={({ target }) => onSwitch(choices[target.selectedIndex]?.change ?? {})}
    >
      {choices.map(({ name, label, disabled }) => (
        <option key={name} value={name} disabled={disabled}>
          {label}
        </option>
      ))}
    </select>
  );
}

/** A machine's direct chat runs on the machine's own terms, and only says what they are. */
export function SettingsInWords({ choices }: { choices: Record<Setting, Choice[]> }) {
  const [mode, model] = [choices.mode, choices.model].map((all) => all.find(({ current }) => current));
  return (
    <span title={mode?.description} className="truncate px-1.5 text-muted text-xs">
      {[mode && `${mode.label} mode`, model?.label].filter(Boolean).join(" · ")}
    </span>
  );
}
