import { Boxes, Plus } from "lucide-react";
import { useState } from "react";
import { FREE, formatCredits, type Prices, parseCredits } from "../../protocol/credits.ts";
import type { LentModel } from "../../protocol/routes/admin.ts";
import { useHub } from "../data/hub.tsx";
import { useRouteMutation, useRouteQuery } from "../data/queries.ts";
import { isPlainHttp, LimitFields, ProviderForm, readLimits } from "../models/provider-form.tsx";
import { Button } from "../ui/button.tsx";
import { Checkbox, Toggle } from "../ui/controls.tsx";
import { Modal } from "../ui/dialog.tsx";
import { Confirm, Field, FormModal, type FormValues } from "../ui/form.tsx";
import { MenuItem, RowMenu } from "../ui/menu.tsx";
import { type Column, RowTitle, Section, Table } from "../ui/sections.tsx";
import { Badge, EmptyState, ErrorNotice, Loaded } from "../ui/status.tsx";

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
  const [{ add, price, limit, remove }, setDialog] = useState<{
    add?: true;
    price?: LentModel;
    limit?: LentModel;
    remove?: LentModel;
  }>({});
  const close = () => setDialog({});

  const mark = ({ name, agent, stored }: LentModel) => (
    <Toggle
      label={`Agent execution: ${name}`}
      on={agent}
      disabled={!stored}
      onChange={(agent) => update.mutate({ name, agent })}
    />
  );
  const menu = (model: LentModel) =>
    model.stored && (
      <RowMenu of={model.name}>
        <MenuItem onClick={() => setDialog({ price: model })}>Set prices…</MenuItem>
        <MenuItem onClick={() => setDialog({ limit: model })}>Set limits…</MenuItem>
        {model.agent && !model.default && (
          <MenuItem onClick={() => update.mutate({ name: model.name, default: true })}>Make default</MenuItem>
        )}
        <MenuItem danger onClick={() => setDialog({ remove: model })}>
          Remove…
        </MenuItem>
      </RowMenu>
    );
  return (
    <Section
      title="Models"
      text="The hub keeps their keys and lends them to machines. A machine with no model of its own uses the default. Prices are in credits for a million tokens."
      action={
        <Button look="primary" icon={Plus} onClick={() => setDialog({ add: true })}>
          Add a model
        </Button>
      }
    >
      <ErrorNotice error={update.error} />
      <Loaded query={models}>
        {(rows) => (
          <Table
            label="Models"
            rows={rows}
            keyOf={({ name }) => name}
            empty={
              <EmptyState
                icon={Boxes}
                title="No models yet"
                text="Until you add one, each machine needs its own."
              />
            }
            columns={[
              { title: "Model", kind: "main", cell: (model) => <ModelTitle model={model} /> },
              ...PRICE_COLUMNS,
              { title: "Agent execution", cell: mark },
              { title: "Actions", kind: "menu", cell: menu },
            ]}
          />
        )}
      </Loaded>
      {add && <AddModel taken={models.data?.map(({ name }) => name) ?? []} onClose={close} />}
      {price && (
        <FormModal
          title={`Prices of ${price.name}`}
          submit="Save"
          onClose={close}
          onSubmit={(values) =>
            hub.request("models.update", { name: price.name, prices: readPrices(values) })
          }
        >
          <PriceFields prices={price.prices} />
        </FormModal>
      )}
      {limit && (
        <FormModal
          title={`Limits of ${limit.name}`}
          submit="Save"
          onClose={close}
          onSubmit={(values) => hub.request("models.update", { name: limit.name, ...readLimits(values) })}
        >
          <LimitFields limits={limit} />
        </FormModal>
      )}
      {remove && (
        <Confirm
          title={`Remove ${remove.name}?`}
          verb="Remove"
          onClose={close}
          onConfirm={() => hub.request("models.delete", { name: remove.name })}
        >
          The hub forgets its key, and chats that use it need another model. Its past usage stays.
        </Confirm>
      )}
    </Section>
  );
}

function ModelTitle({ model }: { model: LentModel }) {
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

function AddModel({ taken, onClose }: { taken: string[]; onClose(): void }) {
  const hub = useHub();
  return (
    <Modal title="Add a model" onClose={onClose}>
      <ProviderForm
        onSave={async (model, values) => {
          const given = values.text("name").trim();
          if (!given && taken.includes(model.name))
            throw new Error(
              `There is already a model named ${model.name}. Give this one another name, or that name to replace it.`,
            );
          await hub.request("models.save", {
            ...model,
            name: given || model.name,
            agent: values.ticked("agent"),
            prices: readPrices(values),
          });
          onClose();
        }}
      >
        <Field
          label="Name on this hub"
          name="name"
          placeholder="Optional"
          hint="The provider's name, if empty. Giving an existing name replaces that model."
        />
        <PriceFields prices={FREE} />
        <Checkbox label="Agent execution" name="agent" hint="Agents may use this model." />
      </ProviderForm>
    </Modal>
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

function readPrices({ text }: FormValues): Prices {
  const price = (name: keyof Prices) => parseCredits(text(name));
  const cache_write = text("cache_write").trim() ? price("cache_write") : undefined;
  return { input: price("input"), cached_input: price("cached_input"), output: price("output"), cache_write };
}
