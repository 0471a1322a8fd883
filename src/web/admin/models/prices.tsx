import { formatCredits, type Prices, parseCredits } from "../../../protocol/credits.ts";
import { Field } from "../../ui/field.tsx";
import type { Filled } from "../../ui/form.tsx";

export const PRICE_TITLES = [
  ["input", "Input"],
  ["cached_input", "Cached input"],
  ["output", "Output"],
] as const;

export function PriceFields({ prices }: { prices: Prices }) {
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

export function readPrices({ text }: Filled): Prices {
  const price = (name: keyof Prices) => parseCredits(text(name));
  const cache_write = text("cache_write").trim() ? price("cache_write") : undefined;
  return { input: price("input"), cached_input: price("cached_input"), output: price("output"), cache_write };
}
