import type { CheckedCall } from "../../agent/tool-calls.ts";
import { FarhandError } from "../../base/errors.ts";
import type { Decision } from "../../policy/types.ts";
import type { Masker } from "../../secrets/masker.ts";
import { masksIn, restoreAll, restoreCommand, valueBehind } from "../../secrets/restore.ts";

// What the gate does about a call that holds masks. A change to a file puts back its own; see MaskedFile.

/** A call as it would really be made. */
export type Restored = Pick<CheckedCall, "input" | "effects"> & {
  /** The secrets that were put in. */
  masks: string[];
};

/** Puts the values into a command, a URL or an MCP tool's input. A call to another machine keeps its masks for that one. */
export function withSecrets({ input, effects }: CheckedCall, masker: Masker): Restored {
  const [effect] = effects;
  const masks = masksIn(effect?.kind === "mcp" ? input : effect);
  if (effect?.kind === "write" && masks.length > 0)
    throw new FarhandError("invalid", "A file's name can't hold a mask.");
  if (effect?.kind === "command" && masksIn(effect.command).length > 0) {
    const command = restoreCommand(effect.command, masker);
    return {
      input: { ...Object(input), command },
      effects: [{ ...effect, command }],
      masks: masksIn(effect.command),
    };
  }
  if ((effect?.kind === "web" || effect?.kind === "mcp") && masks.length > 0)
    return { input: restoreAll(input, masker), effects: restoreAll(effects, masker), masks };
  return { input, effects, masks: [] };
}

/** Whatever the mode and the rules would allow, a secret goes to a new place only on an approver's word. */
export function askForSecrets(decision: Decision, masks: string[], masker: Masker): Decision {
  if (masks.length === 0) return decision;
  const reason = masks.reduce(
    (text, mask) => text.replaceAll(valueBehind(mask, masker), mask),
    decision.reason,
  );
  if (decision.decision === "deny") return { ...decision, reason };
  const own = `It puts a secret in a new place: the real value is used where it shows ${masks.slice(0, 3).join(", ")}${masks.length > 3 ? " and more" : ""}.`;
  return {
    ...decision,
    decision: "ask",
    forApprover: true,
    source: "floor",
    reason: decision.decision === "ask" ? `${own} ${reason}` : own,
    // An "always" is for this command alone, and not for others of its program.
    run: decision.run && { ...decision.run, covers: undefined },
  };
}
