import { Boxes, Plus } from "lucide-react";
import { use, useState } from "react";
import { FieldError } from "../../base/errors.ts";
import { FREE, formatCredits, type Prices, parseCredits } from "../../protocol/credits.ts";
import type { LentModel } from "../../protocol/routes/admin.ts";
import { changesFrom } from "../data/changes.ts";
import { useHub } from "../data/hub.tsx";
import { useRouteMutation, useRouteQuery } from "../data/queries.ts";
import {
  HeadersField,
  isPlainHttp,
  KeyWarnings,
  LimitFields,
  ProviderForm,
  readHeaders,
  readLimits,
} from "../models/provider-form.tsx";
import { binderOf } from "../ui/binder.ts";
import { Checkbox, Toggle } from "../ui/controls.tsx";
import { CloseDialog, DialogButton, Modal } from "../ui/dialog.tsx";
import { atField } from "../ui/field-errors.tsx";
import { Confirm, Field, FormModal, type FormValues } from "../ui/form.tsx";
import { MenuItem, RowMenu } from "../ui/menu.tsx";
import { type Column, DialogItem, QueryTable, RowTitle, Section } from "../ui/sections.tsx";
import { Badge, EmptyState, ErrorNotice } from "../ui/status.tsx";

const PRICE_TITLES = [
  ["input", "Input"],
  ["cached_input", "Cached input"],
  ["output", "Output"],
] as const;

const PRICE_COLUMNS = PRICE_TITLES.map(
  ([name, title]): Column<LentModel> => ({
    title,
    kind: "number",
    minor: true,
    cell: ({ prices }) => formatCredits(prices[name]),
  }),
);

export function Models() {
  const models = useRouteQuery("models.list", {});
  const hub = useHub();
  const update = useRouteMutation("models.update");

  const mark = ({ name, agent, stored }: LentModel) => (
    <Toggle
      label={`Agent execution: ${name}`}
      on={agent}
      disabled={!stored}
      onChange={(agent) => update.mutate({ name, agent })}
    />
  );
  const menu = ({ name, ...model }: LentModel) =>
    model.stored && (
      <RowMenu of={name}>
        <DialogItem text="Edit…">
          <EditModel model={{ name, ...model }} />
        </DialogItem>
        <DialogItem text="Set prices…">
          <FormModal
            title={`Prices of ${name}`}
            submit="Save"
            onSubmit={(values) =>
              hub.request("models.update", { name, prices: changesFrom(model.prices, readPrices(values)) })
            }
          >
            <PriceFields prices={model.prices} />
          </FormModal>
        </DialogItem>
        <DialogItem text="Set limits…">
          <FormModal
            title={`Limits of ${name}`}
            submit="Save"
            onSubmit={(values) =>
              hub.request("models.update", { name, ...changesFrom(model, readLimits(values)) })
            }
          >
            <LimitFields limits={model} />
          </FormModal>
        </DialogItem>
        {model.agent && !model.default && (
          <MenuItem onClick={() => update.mutate({ name, default: true })}>Make default</MenuItem>
        )}
        <DialogItem text="Remove…" danger>
          <Confirm
            title={`Remove ${name}?`}
            submit="Remove"
            onSubmit={() => hub.request("models.delete", { name })}
          >
            The hub forgets its key, and chats that use it need another model. Its past usage stays.
          </Confirm>
        </DialogItem>
      </RowMenu>
    );
  return (
    <Section
      title="Models"
      text="The hub keeps their keys and lends them to machines. A machine with no model of its own uses the default. Prices are in credits for a million tokens."
      action={
        <DialogButton text="Add a model" look="primary" icon={Plus}>
          <AddModel taken={models.data?.map(({ name }) => name) ?? []} />
        </DialogButton>
      }
    >
      <ErrorNotice error={update.error} />
      <QueryTable
        label="Models"
        query={models}
        empty={
          <EmptyState
            icon={Boxes}
            title="No models yet"
            text="Until you add one, each machine needs its own."
          />
        }
        columns={[
          { title: "Model", kind: "main", cell: modelTitle },
          ...PRICE_COLUMNS,
          { title: "Agent execution", cell: mark },
        ]}
        menu={menu}
      />
    </Section>
  );
}

function modelTitle(model: LentModel) {
  return (
    <RowTitle
      name={model.name}
      note={`${model.model} · ${URL.parse(model.base_url)?.host ?? model.base_url}`}
    >
      {model.default && <Badge tone="accent">Default</Badge>}
      {!model.stored && <Badge>From the environment</Badge>}
      {model.has_key && isPlainHttp(model.base_url) && <Badge tone="warn">Key over plain HTTP</Badge>}
    </RowTitle>
  );
}

function AddModel({ taken }: { taken: string[] }) {
  const close = use(CloseDialog);
  const hub = useHub();
  return (
    <Modal title="Add a model">
      <ProviderForm
        onSave={async (model, values) => {
          const given = values.text("name").trim();
          if (!given && taken.includes(model.name))
            throw new FieldError(
              "conflict",
              "name",
              `There is already a model named ${model.name}. Give this one another name, or edit that one from its menu.`,
            );
          // What is left as it was offered is not sent, so that a model of this name keeps its own.
          await hub.request("models.save", {
            ...model,
            name: given || model.name,
            agent: values.ticked("agent") || undefined,
            prices: changesFrom(FREE, readPrices(values)),
          });
          close();
        }}
      >
        <Field
          label="Name on this hub"
          name="name"
          placeholder="Optional"
          hint="The provider's name, if empty. An existing name changes that model, which keeps what you leave unset."
        />
        <PriceFields prices={FREE} />
        <Checkbox label="Agent execution" name="agent" hint="Agents may use this model." />
      </ProviderForm>
    </Modal>
  );
}

function EditModel({ model }: { model: LentModel }) {
  const hub = useHub();
  const [form, setForm] = useState({
    base_url: model.base_url,
    api_key: "",
    headers: "",
    model: model.model,
  });
  const bind = binderOf(form, setForm);
  const base_url = form.base_url.trim();
  const hasSecret = Boolean(form.api_key || form.headers);
  const ifEmpty =
    base_url === model.base_url
      ? "Empty keeps what is stored."
      : "What is stored is dropped, and never sent to the new address.";
  const save = async () =>
    hub.request("models.update", {
      name: model.name,
      ...changesFrom(model, { base_url, model: form.model }),
      // A secret goes with the address that was on show as it was typed.
      ...(hasSecret && { base_url, api_key: form.api_key, headers: readHeaders(form.headers) }),
    });
  return (
    <FormModal title={`Edit ${model.name}`} submit="Check and save" onSubmit={save}>
      <Field label="Base URL" type="url" required {...bind("base_url")} />
      <Field
        label="API key"
        type="password"
        autoComplete="new-password"
        hint={ifEmpty}
        {...bind("api_key")}
      />
      <Field label="Model" required {...bind("model")} />
      <HeadersField hint={`One to a line. ${ifEmpty}`} {...bind("headers")} />
      {hasSecret && <KeyWarnings address={base_url} />}
    </FormModal>
  );
}

function PriceFields({ prices }: { prices: Prices }) {
  return (
    <fieldset aria-label="Prices" className="space-y-1.5">
      <div className="grid grid-cols-2 gap-3 sm:grid-cols-4">
        {PRICE_TITLES.map(([name, title]) => (
          <Field
            key={name}
            label={title}
            name={name}
            inputMode="decimal"
            required
            defaultValue={formatCredits(prices[name])}
          />
        ))}
        <Field
          label="Cache write"
          name="cache_write"
          inputMode="decimal"
          placeholder="1.25 × input"
          defaultValue={prices.cache_write === undefined ? "" : formatCredits(prices.cache_write)}
        />
      </div>
      <p className="text-muted text-xs">Prices, in credits for a million tokens.</p>
    </fieldset>
  );
}

function readPrices({ text }: FormValues) {
  const price = (name: keyof Prices) => atField(name, () => parseCredits(text(name)));
  const cache_write = text("cache_write").trim() ? price("cache_write") : null;
  return { input: price("input"), cached_input: price("cached_input"), output: price("output"), cache_write };
}
