import type { IncomingHttpHeaders } from "node:http";
import * as z from "zod";
import { isKind } from "../protocol/errors.ts";
import { parseObject } from "./json-object.ts";
import { ModelError } from "./model.ts";

const MAX_DETAIL_LENGTH = 600;

const Detail = z.object({
  message: z.string().optional().catch(undefined),
  type: z.string().optional().catch(undefined),
  code: z.coerce.string().optional().catch(undefined),
});

/** An answer with a failing status. */
export function refusal(status: number, headers: IncomingHttpHeaders, body: string): ModelError {
  const json: { error?: unknown; detail?: unknown } | undefined = parseObject(body);
  // A proxy's error page says nothing that the status doesn't.
  const said = json
    ? describe(json.error ?? json.detail ?? json)
    : body.trimStart().startsWith("<")
      ? ""
      : body;
  const moved = headers.location ? ` It points to ${headers.location}, so correct its base URL.` : "";
  const hint = status === 401 ? " Check the provider's API key." : moved;
  return new ModelError(`The provider answered ${status}${said.trim() ? `: ${brief(said)}` : "."}${hint}`, {
    retryable: isTransient(status) && !said.includes("exceeded your current quota"),
    retryAfterMs: retryAfterMs(headers),
  });
}

/** An error that came inside an answer of 200. */
export function streamFailure(error: unknown): ModelError {
  const { code, type } = Detail.safeParse(error).data ?? {};
  const status = Number(code);
  const retryable =
    status >= 400 ? isTransient(status) : !/invalid|auth|permission|quota/i.test(`${type} ${code}`);
  return new ModelError(`The provider reported an error: ${brief(describe(error))}`, { retryable });
}

export function brokenStream(): ModelError {
  return new ModelError("The provider's reply broke off before its end.", { retryable: true });
}

function describe(error: unknown): string {
  if (typeof error === "string") return error;
  return Detail.safeParse(error).data?.message ?? JSON.stringify(error);
}

function brief(text: string): string {
  const line = text.trim().slice(0, MAX_DETAIL_LENGTH).replace(/\s+/g, " ").toWellFormed();
  return /[.!?]$/.test(line) ? line : `${line}.`;
}

function isTransient(status: number): boolean {
  return status === 408 || status === 409 || status === 429 || status >= 500;
}

function retryAfterMs(headers: IncomingHttpHeaders): number | undefined {
  const given = headers["retry-after"];
  if (!given) return undefined;
  // A date is measured against the provider's own clock, since this machine's may be off.
  const now = Date.parse(headers.date ?? "") || Date.now();
  const ms = Number.isNaN(Number(given)) ? Date.parse(given) - now : Number(given) * 1000;
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}

/** No status or code tells this apart on every provider, and through the gateway only the words arrive. */
const OVERFLOW =
  /context[ _](length|size|window|limit)|prompt is too long|input is too long|too many tokens|exceeds the maximum number of tokens|maximum (prompt|model) length|reduce the length/i;

/** Whether the provider refused a request as too long for its model. A rate limit can speak of tokens too. */
export function isOverflow(error: unknown): boolean {
  return isKind(error, "model") && OVERFLOW.test(error.message) && !error.message.includes("answered 429");
}
