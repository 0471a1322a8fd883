import type * as z from "zod";
import { FailureBody, FarhandError, parse, rootCause } from "../base/errors.ts";

export interface HubRequest<T> {
  method?: string;
  headers?: Record<string, string>;
  /** Sent as JSON, unless it is a form. */
  body?: unknown;
  answer: z.ZodType<T>;
  /** A failure that fits this is an answer too. */
  refusal?: z.ZodType<T>;
  signal?: AbortSignal;
}

/** Calls one of the hub's JSON routes, and turns each way that it can fail into a typed error. */
export async function requestHub<T>(url: URL, request: HubRequest<T>): Promise<T> {
  const { method = "GET", headers, body, answer, signal } = request;
  const response = await fetch(url, {
    method,
    signal,
    redirect: "manual",
    ...(body === undefined || body instanceof URLSearchParams
      ? { headers, body }
      : { headers: { ...headers, "content-type": "application/json" }, body: JSON.stringify(body) }),
  }).catch((error) => {
    const message = `Could not reach the hub at ${url.origin}: ${rootCause(error)}.`;
    throw new FarhandError("offline", message, { cause: error });
  });
  // A proxy in front of the hub answers with pages of its own.
  const json: unknown = await response.json().catch(() => undefined);
  if (response.ok && json !== undefined) return parse(answer, json, "The hub's answer");
  const expected = request.refusal?.safeParse(json).data;
  if (expected) return expected;
  const failure = FailureBody.safeParse(json).data?.error;
  if (failure) throw FarhandError.from(failure);
  const moved = response.headers.get("location");
  const how = moved ? `with a redirect to ${moved}` : "and not as a Farhand hub does";
  throw new FarhandError("offline", `${url.origin} answered ${response.status}, ${how}.`);
}
