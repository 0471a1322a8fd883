import { type ComponentProps, type ReactNode, useId, useState } from "react";
import { FieldError } from "../../base/errors.ts";
import { isLoopback } from "../../base/loopback.ts";
import { PROVIDER_PRESETS, type ProviderPreset } from "../../models/presets.ts";
import { parseHeaders } from "../../protocol/model.ts";
import type { LentModel } from "../../protocol/routes/admin.ts";
import type { Input } from "../../protocol/routes/table.ts";
import { changesFrom } from "../data/changes.ts";
import { useHub } from "../data/hub.tsx";
import { useAction } from "../data/queries.ts";
import { binderOf } from "../ui/binder.ts";
import { Button } from "../ui/button.tsx";
import { atField, Fields, useRefusal } from "../ui/field-errors.tsx";
import {
  Field,
  type FormValues,
  INPUT,
  Labelled,
  PlainHttpWarning,
  VERBATIM,
  valuesOf,
} from "../ui/form.tsx";
import { Notice } from "../ui/status.tsx";

const OTHER: ProviderPreset = { name: "custom", label: "Other", type: "openai-compatible", baseUrl: "" };
const CHOICES = [...PROVIDER_PRESETS, OTHER];

interface Props {
  onSave(model: Input<"models.save">, values: FormValues): Promise<unknown>;
  /** Further fields, which `onSave` reads. */
  children?: ReactNode;
}

/** Shown in a chat to an admin whose hub has no model yet. */
export default function ModelSetup() {
  const hub = useHub();
  return (
    <section aria-label="Choose a model" className="space-y-4 rounded-xl border bg-raised p-5">
      <div className="space-y-1">
        <h2 className="font-semibold text-base">Choose a model</h2>
        <p className="text-muted">
          The hub keeps the key and lends the model to your machines. A message that starts with ! runs as a
          command, and needs no model.
        </p>
      </div>
      <ProviderForm onSave={(model) => hub.request("models.save", { ...model, agent: true })} />
    </section>
  );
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

export function isPlainHttp(address: string): boolean {
  const url = URL.parse(address);
  return url?.protocol === "http:" && !isLoopback(url.hostname);
}

function PresetForm({ preset, onSave, children }: Props & { preset: ProviderPreset }) {
  const hub = useHub();
  const [form, setForm] = useState({
    base_url: preset.baseUrl,
    api_key: "",
    headers: "",
    model: preset.model ?? "",
  });
  const [offered, setOffered] = useState<string[]>();
  const { mutate, isPending, error } = useAction();
  const listId = useId();
  const access = { type: preset.type, base_url: form.base_url.trim(), api_key: form.api_key };
  const headers = () => readHeaders(form.headers);
  const bind = binderOf(form, setForm);

  async function findModels() {
    const ids = await hub.request("models.choices", { ...access, headers: headers() });
    setOffered(ids);
    if (ids.length === 1) setForm((now) => ({ ...now, model: now.model || (ids[0] ?? "") }));
  }

  async function save(values: FormValues) {
    const limits = changesFrom({}, readLimits(values));
    await onSave({ ...access, ...limits, headers: headers(), name: preset.name, model: form.model }, values);
  }

  return (
    <form
      className="space-y-3"
      onSubmit={(event) => {
        event.preventDefault();
        const values = valuesOf(event.currentTarget);
        mutate(() => save(values));
      }}
    >
      <Fields error={error}>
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
            <HeadersField
              hint="One to a line, for Azure or a gateway. The hub keeps them as it does a key."
              {...bind("headers")}
            />
          </div>
        </details>
        {children}
        {(form.api_key || form.headers) && <KeyWarnings address={access.base_url} />}
      </Fields>
      <div className="flex gap-2 pt-1">
        <Button type="submit" look="primary" disabled={isPending}>
          {isPending ? "Checking…" : "Check and save"}
        </Button>
        <Button disabled={isPending || !access.base_url} onClick={() => mutate(findModels)}>
          Find models
        </Button>
      </div>
    </form>
  );
}

/** Says where a key that has been typed would travel in the clear. */
export function KeyWarnings({ address }: { address: string }) {
  return (
    <>
      <PlainHttpWarning />
      {isPlainHttp(address) && (
        <Notice tone="warning">
          The hub would send this key over plain HTTP, where anyone on the way can read it. Use an https://
          URL.
        </Notice>
      )}
    </>
  );
}

export function HeadersField({ hint, ...area }: ComponentProps<"textarea"> & { hint: string }) {
  const { problem, marks } = useRefusal(area.name);
  return (
    <Labelled label="Headers" hint={hint} problem={problem}>
      {(id) => (
        <textarea
          {...marks(id)}
          rows={2}
          placeholder="Name: value"
          className={`${INPUT} block h-auto! py-1.5`}
          {...VERBATIM}
          {...area}
        />
      )}
    </Labelled>
  );
}

export function readHeaders(text: string) {
  return atField("headers", () => parseHeaders(text.split("\n")));
}

function describeOffer(ids: string[]): string {
  if (ids.length === 0) return "The provider has no models yet.";
  return `On offer: ${ids.slice(0, 6).join(", ")}${ids.length > 6 ? `, and ${ids.length - 6} more` : ""}.`;
}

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

export function readLimits({ text }: FormValues): Limits {
  const tokens = (name: keyof Limits) => {
    const given = text(name).trim();
    if (/^(\d+|\d{1,3}(,\d{3})+)$/.test(given)) return Number(given.replaceAll(",", ""));
    if (given)
      throw new FieldError("invalid", name, `"${given}" is not a number of tokens. Write it as 32768.`);
    return null;
  };
  return { context: tokens("context"), max_output: tokens("max_output") };
}
