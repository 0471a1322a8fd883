import { type ReactNode, useId, useState } from "react";
import { isLoopback } from "../../base/loopback.ts";
import { PROVIDER_PRESETS, type ProviderPreset } from "../../models/presets.ts";
import { parseHeaders } from "../../protocol/provider-headers.ts";
import type { Input } from "../../protocol/routes/table.ts";
import { request } from "../live/api.ts";
import { useHubView } from "../live/context.tsx";
import { PlainHttpWarning } from "../sign-in/plain-http-warning.tsx";
import { Button } from "../ui/button.tsx";
import { Field, INPUT } from "../ui/field.tsx";
import type { Filled } from "../ui/form.tsx";
import { filledIn } from "../ui/form.tsx";
import { Notice } from "../ui/notice.tsx";
import { useAction } from "../ui/use-action.ts";
import { LimitFields, readLimits } from "./limit-fields.tsx";

const OTHER: ProviderPreset = { name: "custom", label: "Other", type: "openai-compatible", baseUrl: "" };
const CHOICES = [...PROVIDER_PRESETS, OTHER];

interface Props {
  onSave(model: Input<"models.save">, filled: Filled): Promise<unknown>;
  /** Further fields, which `onSave` reads. */
  children?: ReactNode;
}

export function ProviderForm(props: Props) {
  const [preset = OTHER, setPreset] = useState(CHOICES[0]);
  return (
    <>
      <fieldset aria-label="Provider" className="flex flex-wrap gap-1.5">
        {CHOICES.map((choice) => (
          <Button
            key={choice.name}
            aria-pressed={choice === preset}
            className="px-2.5! aria-pressed:border-accent aria-pressed:text-accent"
            onClick={() => setPreset(choice)}
          >
            {choice.label}
          </Button>
        ))}
      </fieldset>
      <PresetForm key={preset.name} preset={preset} {...props} />
    </>
  );
}

export function travelsInClear(address: string): boolean {
  const url = URL.parse(address);
  return url?.protocol === "http:" && !isLoopback(url.hostname);
}

function PresetForm({ preset, onSave, children }: Props & { preset: ProviderPreset }) {
  const { account } = useHubView();
  const [form, setForm] = useState({
    base_url: preset.baseUrl,
    api_key: "",
    headers: "",
    model: preset.model ?? "",
  });
  const [offered, setOffered] = useState<string[]>();
  const { busy, problem, run } = useAction();
  const [listId, headersId] = [useId(), useId()];
  const access = { type: preset.type, base_url: form.base_url.trim(), api_key: form.api_key };
  const headers = () => parseHeaders(form.headers.split("\n"));
  const bind = (name: keyof typeof form) => ({
    value: form[name],
    onChange: ({ target }: { target: { value: string } }) => setForm({ ...form, [name]: target.value }),
  });

  async function findModels() {
    const ids = await request("models.choices", { ...access, headers: headers() }, account);
    setOffered(ids);
    if (ids.length === 1) setForm((now) => ({ ...now, model: now.model || (ids[0] ?? "") }));
  }

  return (
    <form
      className="space-y-3"
      onSubmit={(event) => {
        event.preventDefault();
        const filled = filledIn(event.currentTarget);
        void run(async () =>
          onSave(
            { ...access, ...readLimits(filled), headers: headers(), name: preset.name, model: form.model },
            filled,
          ),
        );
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
      <details>
        <summary className="cursor-pointer text-[13px] text-muted">Limits and headers</summary>
        <div className="space-y-3 pt-3">
          <LimitFields />
          <div className="space-y-1.5">
            <label htmlFor={headersId} className="block font-medium text-[13px]">
              Headers
            </label>
            <textarea
              id={headersId}
              rows={2}
              spellCheck={false}
              autoComplete="off"
              autoCapitalize="off"
              placeholder="Name: value"
              className={`${INPUT} block h-auto! py-1.5`}
              {...bind("headers")}
            />
            <p className="text-muted text-xs">
              One to a line, for Azure or a gateway. The hub keeps them as it does a key.
            </p>
          </div>
        </div>
      </details>
      {children}
      {(form.api_key || form.headers) && <PlainHttpWarning />}
      {(form.api_key || form.headers) && travelsInClear(access.base_url) && (
        <Notice tone="warning">
          The hub would send this key over plain HTTP, where anyone on the way can read it. Use an https://
          URL.
        </Notice>
      )}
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
