import { Boxes, Plus } from "lucide-react";
import { useState } from "react";
import { formatCredits } from "../../../protocol/credits.ts";
import type { LentModel } from "../../../protocol/routes/admin.ts";
import { useChange } from "../../live/use-change.ts";
import { useQuery } from "../../live/use-query.ts";
import { LimitFields, readLimits } from "../../model-setup/limit-fields.tsx";
import { travelsInClear } from "../../model-setup/provider-form.tsx";
import { Button } from "../../ui/button.tsx";
import { Toggle } from "../../ui/controls.tsx";
import { EmptyState } from "../../ui/empty-state.tsx";
import { Confirm, FormModal } from "../../ui/form.tsx";
import { Loaded } from "../../ui/loaded.tsx";
import { Badge } from "../../ui/marks.tsx";
import { MenuItem, RowMenu } from "../../ui/menu.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Section } from "../../ui/section.tsx";
import { type Column, Subject, Table } from "../../ui/table.tsx";
import { useAction } from "../../ui/use-action.ts";
import { AddModel } from "./add-model.tsx";
import { PRICE_TITLES, PriceFields, readPrices } from "./prices.tsx";

const PRICE_COLUMNS = PRICE_TITLES.map(
  ([name, title]): Column<LentModel> => ({
    title,
    kind: "number",
    minor: true,
    cell: ({ prices }) => formatCredits(prices[name]),
  }),
);

export function Models() {
  const models = useQuery("models.list", {});
  const change = useChange(models);
  const { problem, run } = useAction();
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
      onChange={(agent) => run(() => change("models.update", { name, agent }))}
    />
  );
  const menu = (model: LentModel) =>
    model.stored && (
      <RowMenu of={model.name}>
        <MenuItem onClick={() => setDialog({ price: model })}>Set prices…</MenuItem>
        <MenuItem onClick={() => setDialog({ limit: model })}>Set limits…</MenuItem>
        {model.agent && !model.default && (
          <MenuItem onClick={() => run(() => change("models.update", { name: model.name, default: true }))}>
            Make default
          </MenuItem>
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
      {problem && <Notice tone="error">{problem}</Notice>}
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
              { title: "Model", kind: "main", cell: (model) => <Which model={model} /> },
              ...PRICE_COLUMNS,
              { title: "Agent execution", cell: mark },
              { title: "Actions", kind: "menu", cell: menu },
            ]}
          />
        )}
      </Loaded>
      {add && (
        <AddModel
          taken={models.data?.map(({ name }) => name) ?? []}
          onAdd={(model) => change("models.save", model)}
          onClose={close}
        />
      )}
      {price && (
        <FormModal
          title={`Prices of ${price.name}`}
          submit="Save"
          onClose={close}
          onSubmit={(filled) => change("models.update", { name: price.name, prices: readPrices(filled) })}
        >
          <PriceFields prices={price.prices} />
        </FormModal>
      )}
      {limit && (
        <FormModal
          title={`Limits of ${limit.name}`}
          submit="Save"
          onClose={close}
          onSubmit={(filled) => change("models.update", { name: limit.name, ...readLimits(filled) })}
        >
          <LimitFields limits={limit} />
        </FormModal>
      )}
      {remove && (
        <Confirm
          title={`Remove ${remove.name}?`}
          verb="Remove"
          onClose={close}
          onConfirm={() => change("models.delete", { name: remove.name })}
        >
          The hub forgets its key, and chats that use it need another model. Its past usage stays.
        </Confirm>
      )}
    </Section>
  );
}

function Which({ model }: { model: LentModel }) {
  return (
    <Subject name={model.name} note={`${model.model} · ${URL.parse(model.base_url)?.host ?? model.base_url}`}>
      {model.default && <Badge tone="accent">Default</Badge>}
      {!model.stored && <Badge>From the environment</Badge>}
      {model.has_key && travelsInClear(model.base_url) && <Badge tone="warn">Key over plain HTTP</Badge>}
    </Subject>
  );
}
