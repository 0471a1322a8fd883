import { parseObject } from "../../base/json.ts";
import type { RawCall } from "../reply-builder.ts";
import type { CallPiece } from "./chunk.ts";
import { EXTRAS } from "./request.ts";

type Call = RawCall & { index?: number };

/**
 * Joins streamed pieces into tool calls. Servers leave out, repeat and renumber both `index` and `id`,
 * so neither is trusted alone: the arguments themselves show where one call ends.
 */
export class CallAssembler {
  private readonly calls: Call[] = [];

  /** Gives the length of the arguments that it took in. */
  add({ index, id, function: named, extra_content }: CallPiece): number {
    const given = named?.arguments ?? "";
    const args = typeof given === "string" ? given : JSON.stringify(given);
    const piece: Call = { index: index ?? undefined, id: id ?? "", tool: named?.name ?? "", args };
    const known = this.find(piece);
    const call = known && !startsAnother(known, piece) ? known : this.start(piece, known);

    call.id ||= piece.id;
    call.tool ||= piece.tool;
    // A whole object after a whole object is a repeat, or the real arguments after an empty placeholder.
    call.args = reopens(call, piece) ? args : call.args + args;
    if (extra_content) call.provider = { [EXTRAS]: { extra_content } };
    return args.length;
  }

  finish(): RawCall[] {
    return this.calls
      .filter(({ tool, args }) => tool || args)
      .map(({ index: _index, ...call }) => ({ ...call, tool: call.tool || "unnamed" }));
  }

  private find({ index, id, tool }: Call): Call | undefined {
    const here = this.calls.filter((call) => index === undefined || call.index === index);
    const sameId = (call: Call) => id !== "" && call.id === id;
    const found = here.findLast(sameId) ?? here.at(-1);
    if (found || tool) return found;
    const last = this.calls.at(-1);
    return this.calls.findLast(sameId) ?? (last && !id && !isWhole(last) ? last : undefined);
  }

  private start({ index, tool }: Call, previous: Call | undefined): Call {
    const call = { index, id: "", tool: tool || previous?.tool || "", args: "" };
    this.calls.push(call);
    return call;
  }
}

function startsAnother(call: Call, piece: Call): boolean {
  if (piece.tool && call.tool && piece.tool !== call.tool) return true;
  const otherId = piece.id !== "" && call.id !== "" && piece.id !== call.id;
  if (otherId && piece.tool && (call.args === "" || isWhole(call))) return true;
  if (!reopens(call, piece)) return false;
  const repeated = piece.id !== "" && piece.id === call.id && piece.args === call.args;
  const placeholder = call.args === "{}" && !piece.tool;
  return !repeated && !placeholder;
}

function reopens(call: Call, piece: Call): boolean {
  return piece.args.trimStart().startsWith("{") && isWhole(call);
}

function isWhole({ args }: Call): boolean {
  return args.trimEnd().endsWith("}") && parseObject(args) !== undefined;
}
