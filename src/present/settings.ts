import { FarhandError } from "../base/errors.ts";
import type { SettingsChange } from "../client/session.ts";
import { formatCredits } from "../protocol/credits.ts";
import type { LentModels } from "../protocol/http.ts";
import type { Result } from "../protocol/methods.ts";
import { EFFORTS } from "../protocol/model.ts";
import { MODES, type Mode } from "../protocol/policy.ts";
import type { Transcript } from "../protocol/transcript.ts";

/** Where and how a machine would run a chat. */
export type Offer = Result<"machine.describe">;
export type Setting = keyof SettingsChange;

export interface SettingChoice {
  /** As a person types it. */
  name: string;
  label: string;
  description?: string;
  change: SettingsChange;
  current: boolean;
  disabled?: boolean;
}

export const MODE_MEANINGS: Record<Mode, string> = {
  plan: "The agent can read, and change nothing.",
  manual: "The agent asks before every change.",
  edit: "The agent edits files in this directory, and asks before other changes.",
  auto: "The agent does not ask, within the machine's limits.",
};

/** What a session can be switched to, the same in every client. */
export function settingChoices(
  transcript: Transcript,
  offer: Offer,
  lent?: LentModels,
): Record<Setting, SettingChoice[]> {
  const usual = offer.model ?? (lent?.default_model ? `hub/${lent.default_model}` : undefined);
  const models = [
    usual,
    transcript.model,
    ...offer.models,
    ...(lent?.models ?? []).map((name) => `hub/${name}`),
  ];
  return {
    mode: MODES.map((mode, rank) => {
      const current = mode === (transcript.mode ?? offer.mode);
      const disabled = rank > MODES.indexOf(offer.max_mode);
      const remark = current && transcript.lowered ? " (lowered)" : disabled ? " (above max_mode)" : "";
      const label = capitalised(mode) + remark;
      return { name: mode, label, description: MODE_MEANINGS[mode], change: { mode }, current, disabled };
    }),
    model: [...new Set(models.flatMap((model) => model ?? []))].map((model) => ({
      name: model,
      label: model.startsWith("hub/") ? model : `on the device: ${model}`,
      change: { model: model === usual ? null : model },
      current: model === (transcript.model ?? usual),
    })),
    effort: [null, ...EFFORTS].map((effort) => ({
      name: effort ?? "default",
      label: `${capitalised(effort ?? "default")} effort`,
      change: { effort },
      current: effort === (transcript.effort ?? null),
    })),
  };
}

/** What a new chat takes over from this one. A mode that was lowered is asked for again, and so judged again. */
export function settingsToKeep({ session, mode, lowered, model, effort }: Transcript) {
  if (!session) throw new FarhandError("conflict", "This chat has not loaded yet, so its mode is not known.");
  return { mode: lowered?.from ?? mode ?? session.mode, model, effort };
}

/** The change that a command such as `/mode edit` asks for. A model need not be listed, since the machine judges the name. */
export function changeNamed(
  setting: Setting,
  typed: string,
  choices: readonly SettingChoice[],
): SettingsChange {
  const choice = choices.find(({ name }) => name.toLowerCase() === typed.toLowerCase());
  if (choice) return choice.change;
  if (setting === "model") return { model: typed === "default" ? null : typed };
  const names = choices.map(({ name }) => name).join(", ");
  throw new FarhandError("invalid", `There is no ${setting} "${typed}". Choose one of ${names}.`);
}

/** Such as "12% of context · 15k in, 420 out". Empty before the first reply. */
export function describeUse({ context, usage }: Transcript): string {
  const short = new Intl.NumberFormat("en", { notation: "compact" });
  const tokens = (count: number) => short.format(count).replace("K", "k");
  return [
    context && `${Math.ceil((100 * context.used) / context.size)}% of context`,
    usage.input > 0 && `${tokens(usage.input)} in, ${tokens(usage.output)} out`,
    usage.cost && `${formatCredits(usage.cost)} credits`,
  ]
    .filter(Boolean)
    .join(" · ");
}

export function capitalised(word: string): string {
  return word.charAt(0).toUpperCase() + word.slice(1);
}
