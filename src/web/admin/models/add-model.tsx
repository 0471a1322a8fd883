import { FREE } from "../../../protocol/credits.ts";
import type { Input } from "../../../protocol/routes/table.ts";
import { ProviderForm } from "../../model-setup/provider-form.tsx";
import { Tick } from "../../ui/controls.tsx";
import { Field } from "../../ui/field.tsx";
import { Modal } from "../../ui/modal.tsx";
import { PriceFields, readPrices } from "./prices.tsx";

interface Props {
  taken: string[];
  onAdd(model: Input<"models.save">): Promise<unknown>;
  onClose(): void;
}

export function AddModel({ taken, onAdd, onClose }: Props) {
  return (
    <Modal title="Add a model" onClose={onClose}>
      <ProviderForm
        onSave={async (model, filled) => {
          const given = filled.text("name").trim();
          if (!given && taken.includes(model.name))
            throw new Error(
              `There is already a model named ${model.name}. Give this one another name, or that name to replace it.`,
            );
          await onAdd({
            ...model,
            name: given || model.name,
            agent: filled.ticked("agent"),
            prices: readPrices(filled),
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
        <Tick label="Agent execution" name="agent" hint="Agents may use this model." />
      </ProviderForm>
    </Modal>
  );
}
