import { useId, useState } from "react";
import { PROVIDER_PRESETS, type ProviderPreset } from "../../protocol/presets.ts";
import { request } from "../live/api.ts";
import { useHubView, useServices } from "../live/context.tsx";
import { Button } from "../ui/button.tsx";
import { Field } from "../ui/field.tsx";
import { Notice } from "../ui/notice.tsx";
import { useAction } from "../ui/use-action.ts";

const OTHER: ProviderPreset = { name: "custom", label: "Other", type: "openai-compatible", baseUrl: "" };
const CHOICES = [...PROVIDER_PRESETS, OTHER];

export function ModelSetup() {
  const [preset = OTHER, setPreset] = useState(CHOICES[0]);
  return (
    <section aria-label="Choose a model" className="space-y-4 rounded-xl border bg-raised p-5">
      <div className="space-y-1">
        <h2 className="font-semibold text-base">Choose a model</h2>
        <p className="text-muted">
          The hub keeps the key and lends the model to your machines. A message that starts with ! runs as a
          command, and needs no model.
        </p>
      </div>
      <fieldset aria-label="Provider" className="flex flex-wrap gap-1.5">
        {CHOICES.map((choice) => (
          <Button
            key={choice.name}
            aria-pressed={choice === preset}
            className="aria-pressed:border-accent aria-pressed:text-accent"
            onClick={() => setPreset(choice)}
          >
            {choice.label}
          </Button>
        ))}
      </fieldset>
      <ProviderForm key={preset.name} preset={preset} />
    </section>
  );
}

function ProviderForm({ preset }: { preset: ProviderPreset }) {
  const { hub } = useServices();
  const { account } = useHubView();
  const [form, setForm] = useState({ base_url: preset.baseUrl, api_key: "", model: preset.model ?? "" });
  const [offered, setOffered] = useState<string[]>();
  const { busy, problem, run } = useAction();
  const listId = useId();
  const access = { type: preset.type, base_url: form.base_url.trim(), api_key: form.api_key };
  const bind = (name: keyof typeof form) => ({
    value: form[name],
    onChange: ({ target }: { target: { value: string } }) => setForm({ ...form, [name]: target.value }),
  });

  async function findModels() {
    const ids = await request("models.choices", access, account);
    setOffered(ids);
    if (ids.length === 1) setForm((now) => ({ ...now, model: now.model || (ids[0] ?? "") }));
  }

  async function save() {
    await request("models.save", { ...access, name: preset.name, model: form.model, agent: true }, account);
    hub.refresh();
  }

  return (
    <form
      className="space-y-3"
      onSubmit={(event) => {
        event.preventDefault();
        void run(save);
      }}
    >
      <Field
        label="Base URL"
        type="url"
        required
        placeholder="http://127.0.0.1:8080/v1"
        hint={
          preset === OTHER
            ? "Any OpenAI-compatible server, such as llama.cpp or vLLM, as the hub reaches it."
            : undefined
        }
        {...bind("base_url")}
      />
      {(preset.keyVariable || preset === OTHER) && (
        <Field label="API key" type="password" required={preset !== OTHER} {...bind("api_key")} />
      )}
      <Field
        label="Model"
        required
        list={listId}
        hint={offered && describeOffer(offered)}
        {...bind("model")}
      />
      <datalist id={listId}>
        {offered?.map((id) => (
          <option key={id} value={id} />
        ))}
      </datalist>
      {problem && <Notice tone="error">{problem}</Notice>}
      <div className="flex gap-2 pt-1">
        <Button type="submit" look="primary" disabled={busy}>
          {busy ? "Checking…" : "Check and save"}
        </Button>
        <Button disabled={busy || !access.base_url} onClick={() => run(findModels)}>
          Find models
        </Button>
      </div>
    </form>
  );
}

function describeOffer(ids: string[]): string {
  if (ids.length === 0) return "The provider has no models yet.";
  return `On offer: ${ids.slice(0, 6).join(", ")}${ids.length > 6 ? `, and ${ids.length - 6} more` : ""}.`;
}
