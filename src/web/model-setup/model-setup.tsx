import { useChange } from "../live/use-change.ts";
import { ProviderForm } from "./provider-form.tsx";

export default function ModelSetup() {
  const change = useChange();
  return (
    <section aria-label="Choose a model" className="space-y-4 rounded-xl border bg-raised p-5">
      <div className="space-y-1">
        <h2 className="font-semibold text-base">Choose a model</h2>
        <p className="text-muted">
          The hub keeps the key and lends the model to your machines. A message that starts with ! runs as a
          command, and needs no model.
        </p>
      </div>
      <ProviderForm onSave={(model) => change("models.save", { ...model, agent: true })} />
    </section>
  );
}
