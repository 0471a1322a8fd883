import type { ProviderType } from "../protocol/model.ts";

export interface ProviderPreset {
  name: string;
  label: string;
  type: ProviderType;
  baseUrl: string;
  /** Absent: it depends on what is installed. */
  model?: string;
  /** Absent: the provider needs no key. */
  keyVariable?: string;
}

/** The providers that the first run offers. `farhand up` takes the first whose key is in the environment. */
export const PROVIDER_PRESETS: readonly ProviderPreset[] = [
  { name: "ollama", label: "Ollama", type: "openai-compatible", baseUrl: "http://127.0.0.1:11434/v1" },
  {
    name: "anthropic",
    label: "Anthropic",
    type: "anthropic",
    baseUrl: "https://api.anthropic.com/v1",
    model: "claude-sonnet-5-5",
    keyVariable: "ANTHROPIC_API_KEY",
  },
  {
    name: "openai",
    label: "OpenAI",
    type: "openai",
    baseUrl: "https://api.openai.com/v1",
    model: "gpt-6-sol",
    keyVariable: "OPENAI_API_KEY",
  },
  {
    name: "gemini",
    label: "Google Gemini",
    type: "google",
    baseUrl: "https://generativelanguage.googleapis.com/v1beta",
    model: "gemini-flash-latest",
    keyVariable: "GEMINI_API_KEY",
  },
  {
    name: "openrouter",
    label: "OpenRouter",
    type: "openai-compatible",
    baseUrl: "https://openrouter.ai/api/v1",
    model: "openrouter/auto",
    keyVariable: "OPENROUTER_API_KEY",
  },
];

/** Where a provider type is served if no URL is given. */
export function usualBaseUrl(type: ProviderType): string {
  return PROVIDER_PRESETS.find((preset) => preset.type === type)?.baseUrl ?? "";
}
