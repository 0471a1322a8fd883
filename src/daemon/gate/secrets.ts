import type { CheckedCall } from "../../agent/tool-calls.ts";
import { FarhandError } from "../../base/errors.ts";
import { NOBODY } from "../../policy/decide/unattended.ts";
import type { Decision, Situation } from "../../policy/types.ts";
import { type Masker, masksIn, restoreAll, restoreCommand, valueBehind } from "../../secrets/masker.ts";

/** A call as it would really be made. `masks` stand for the secrets that were put in. */
type Restored = Pick<CheckedCall, "input" | "effects"> & { masks: string[] };

/**
 * Puts the values of masks into a command, a URL or an MCP tool's input. A call to another machine keeps its masks for
 * that machine, and a change to a file puts back its own; see MaskedFile.
 */
export function withSecrets({ input, effects }: CheckedCall, masker: Masker): Restored {
  const [effect] = effects;
  if (effect?.kind === "write" && masksIn(effect).length > 0)
    throw new FarhandError("invalid", "A file's name can't hold a mask.");
  if (effect?.kind === "command") {
    const masks = masksIn(effect.command);
    if (masks.length === 0) return { input, effects, masks };
    const command = restoreCommand(effect.command, masker);
    return { input: { ...Object(input), command }, effects: [{ ...effect, command }], masks };
  }
  if (effect?.kind === "web" || effect?.kind === "mcp") {
    const masks = masksIn(effect.kind === "mcp" ? input : effect);
    if (masks.length > 0)
      return { input: restoreAll(input, masker), effects: restoreAll(effects, masker), masks };
  }
  return { input, effects, masks: [] };
}

/** Whatever the mode and the rules would allow, a secret goes to a new place only on an approver's word. */
export function askForSecrets(
  decision: Decision,
  masks: string[],
  masker: Masker,
  { unattended }: Situation,
): Decision {
  if (masks.length === 0) return decision;
  const reason = masks.reduce(
    (text, mask) => text.replaceAll(valueBehind(mask, masker), mask),
    decision.reason,
  );
  const own = `It puts a secret in a new place: the real value is used where it shows ${masks.slice(0, 3).join(", ")}${masks.length > 3 ? " and more" : ""}.`;
  // No rule lifts this, so it replaces a refusal that names one.
  if (unattended) return { decision: "deny", source: "floor", reason: `${own} ${NOBODY}` };
  if (decision.decision === "deny") return { ...decision, reason };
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
