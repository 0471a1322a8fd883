import type { IncomingHttpHeaders } from "node:http";
import * as z from "zod";
import { type Failure, isKind, rootCause, toFailure } from "../base/errors.ts";
import { parseObject } from "../base/json.ts";
import { type Endpoint, ModelError } from "./model.ts";

const MAX_DETAIL_LENGTH = 600;

/** llama.cpp and Ollama answer 500 to some requests that they will never take. */
const PERMANENT_FAULT = /image input|jinja/i;

/** Ends the message of a failure that was retried, which therefore was no refusal. */
export const GAVE_UP = "Gave up after";

const Word = z.string().optional().catch(undefined);

const Detail = z.object({
  message: Word,
  type: Word,
  code: z.coerce.string().optional().catch(undefined),
  /** OpenRouter's message says only that a provider failed. That provider's answer is here. */
  metadata: z.object({ raw: z.unknown() }).optional().catch(undefined),
  /** Google says here how long to wait, and which quota is spent. */
  details: z
    .array(z.object({ retryDelay: Word, violations: z.array(z.object({ quotaId: Word })).optional() }))
    .optional()
    .catch(undefined),
});

/** The error for an answer with a failing status. */
export function refusal(status: number, headers: IncomingHttpHeaders, body: string): ModelError {
  const error = errorIn(body);
  // A proxy's error page says nothing that the status doesn't.
  const detail = error ? describe(error) : body.trimStart().startsWith("<") ? "" : body;
  const moved = headers.location ? ` It points to ${headers.location}, so correct its base URL.` : "";
  const hint = status === 401 ? " Check the provider's API key." : moved;
  const { spent, delayMs } = quotaIn(error, detail);
  return new ModelError(
    `The provider answered ${status}${detail.trim() ? `: ${brief(detail)}` : "."}${hint}`,
    {
      retryable: isTransient(status) && !spent && !PERMANENT_FAULT.test(detail),
      retryAfterMs: retryAfterMs(headers) ?? delayMs,
    },
  );
}

/** The error for a failure reported inside an answer of 200. */
export function streamFailure(error: unknown): ModelError {
  const { code, type } = Detail.safeParse(error).data ?? {};
  const status = Number(code);
  const detail = describe(error);
  const transient =
    status >= 400 ? isTransient(status) : !/invalid|auth|permission|quota/i.test(`${type} ${code}`);
  const { spent, delayMs } = quotaIn(error, detail);
  return new ModelError(`The provider reported an error: ${brief(detail)}`, {
    retryable: transient && !spent,
    retryAfterMs: delayMs,
  });
}

export function brokenStream(): ModelError {
  return new ModelError("The provider's reply broke off before its end.", { retryable: true });
}

/** Gemini's chat-completions route wraps its error in a list. */
function errorIn(body: string): unknown {
  const json: { error?: unknown; detail?: unknown } | undefined = parseObject(
    body.trim().replace(/^\[(.*)\]$/s, "$1"),
  );
  return json?.error ?? json?.detail ?? json;
}

function describe(error: unknown): string {
  if (typeof error === "string") return error;
  const { message = JSON.stringify(error), metadata } = Detail.safeParse(error).data ?? {};
  if (!metadata?.raw) return message;
  const raw = typeof metadata.raw === "string" ? metadata.raw : JSON.stringify(metadata.raw);
  return `${message}: ${describe(errorIn(raw) ?? raw)}`;
}

/** Whether a quota is spent, or how long to wait. Gemini words every limit alike, so its details are read instead. */
function quotaIn(error: unknown, detail: string): { spent: boolean; delayMs?: number } {
  const details = Detail.safeParse(error).data?.details ?? [];
  const seconds = Number.parseFloat(details.find(({ retryDelay }) => retryDelay)?.retryDelay ?? "");
  if (Number.isNaN(seconds)) return { spent: detail.includes("exceeded your current quota") };
  const daily = details.some(({ violations }) =>
    violations?.some(({ quotaId }) => quotaId?.includes("PerDay")),
  );
  return { spent: daily, delayMs: seconds * 1000 };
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

/** The providers' words for an overflow. No status or code marks one everywhere, and the gateway carries only the words. */
const OVERFLOW =
  /context[ _](length|size|window|limit)|prompt is too long|input is too long|too many tokens|exceeds the maximum number of tokens|maximum (prompt|model) length|reduce the length/i;

/** Whether the provider refused a request as too long for its model. A rate limit can speak of tokens too. */
export function isOverflow(error: unknown): boolean {
  return isKind(error, "model") && OVERFLOW.test(error.message) && !error.message.includes("answered 429");
}

/** Whether the provider turned a request down for what was in it, rather than for its key, its rate or bad luck. */
export function isRefusal({ kind, message }: Failure): boolean {
  const refused = /^The provider (answered (400|404|413|415|422|500)|reported an error)/;
  return kind === "too_large" || (kind === "model" && refused.test(message) && !message.includes(GAVE_UP));
}

/** For `catch`: a refusal gives `undefined`, and any other failure is thrown on. */
export function unlessRefused(error: unknown): undefined {
  if (!isRefusal(toFailure(error))) throw error;
}

/** Turns any failure into an error that every client may see. Some providers quote the key that they refuse. */
export function toModelError(
  error: unknown,
  { baseUrl, apiKey, headers }: Omit<Endpoint, "model">,
): ModelError {
  const known = error instanceof ModelError;
  const message = known
    ? error.message
    : `The connection to the provider at ${new URL(baseUrl).origin} failed: ${rootCause(error)}.`;
  // Local servers are given words such as "none" for a key, and those may stay.
  const secrets = [apiKey, ...Object.values(headers ?? {})].flatMap((value) => value?.match(/\S{8,}/g) ?? []);
  const safe = secrets.reduce((text, secret) => text.replaceAll(secret, "[key]"), message);
  return new ModelError(safe, known ? error.advice : { retryable: true });
}
