import type { Model } from "../models/model.ts";
import type { Usage } from "../protocol/model.ts";
import type { Journal } from "./journal.ts";

// Keeps a chat's credits level with the hub's ledger, which also charges for calls that give no usable reply.

/** Stores the cost of a call whose reply is not kept. */
export function storeCharge(journal: Journal, usage: Usage | undefined): void {
  if (usage?.cost) journal.append([{ type: "charged", usage }]);
}

/** A model that stores what the hub charged for a call that is stopped, fails, or is not counted by its provider. */
export function charging(model: Model, journal: Journal): Model {
  return async (request, options) => {
    let uncounted: Usage | undefined;
    const onCharge = (usage: Usage) => {
      uncounted = usage;
    };
    try {
      const reply = await model(request, { ...options, onCharge });
      if (reply.usage) uncounted = undefined;
      return reply;
    } finally {
      storeCharge(journal, uncounted);
    }
  };
}
