import type { SessionConfigOption, SessionModeState } from "@agentclientprotocol/sdk";
import { type Choice, capitalised, type Setting } from "../../present/choices.ts";

export type Choices = Record<Setting, Choice[]>;

const CATEGORIES: Record<Setting, string> = { mode: "mode", model: "model", effort: "thought_level" };

export const SETTINGS = ["mode", "model", "effort"] as const satisfies Setting[];

/** Newer editors read `configOptions`, and older ones only `modes`. */
export function settingsOf(choices: Choices): {
  modes: SessionModeState;
  configOptions: SessionConfigOption[];
} {
  const offered = (setting: Setting) =>
    choices[setting].filter(({ disabled, current }) => current || !disabled);
  const currentOf = (setting: Setting) => choices[setting].find(({ current }) => current)?.name;
  return {
    modes: {
      currentModeId: currentOf("mode") ?? "",
      availableModes: offered("mode").map(({ name, label, description }) => ({
        id: name,
        name: label,
        description,
      })),
    },
    configOptions: SETTINGS.flatMap((setting) => {
      const currentValue = currentOf(setting);
      const options = offered(setting).map(({ name, label, description }) => ({
        value: name,
        name: label,
        description,
      }));
      const named = { id: setting, name: capitalised(setting), category: CATEGORIES[setting] };
      return currentValue === undefined ? [] : { ...named, type: "select", currentValue, options };
    }),
  };
}
