import * as z from "zod";

// The schemas are marked pure, so that the sandbox's supervisor can be bundled without zod.
export const ErrorKind = /* @__PURE__ */ z.enum([
  "not_found",
  "ambiguous",
  /** The request was never sent: the machine or the hub is out of reach. */
  "offline",
  /** The request was sent and contact was then lost, so it may have taken effect. */
  "lost",
  "auth",
  "password_required",
  "denied",
  "timeout",
  "model",
  "too_large",
  /** There were too many attempts; the message says how long to wait. */
  "rate_limited",
  /** Nothing can be recorded until there is room. */
  "disk_full",
  "config",
  "invalid",
  "conflict",
  "unsupported",
  "internal",
]);
export type ErrorKind = z.infer<typeof ErrorKind>;

/** An error as it travels. A kind from a newer peer reads as `internal` and keeps its message. */
export const Failure = /* @__PURE__ */ z.object({
  kind: /* @__PURE__ */ ErrorKind.catch("internal"),
  message: /* @__PURE__ */ z.string(),
});
export type Failure = z.infer<typeof Failure>;

/** The body of every HTTP answer that is not a success. */
export const FailureBody = /* @__PURE__ */ z.object({ error: Failure });

/** An error whose message is fit to show: what happened, where, and what to do. */
export class FarhandError extends Error {
  override name = "FarhandError";

  constructor(
    readonly kind: ErrorKind,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  static from({ kind, message }: Failure): FarhandError {
    return new FarhandError(kind, message);
  }
}

/** The error in the body of a hub's answer. Undefined: the answer is not the hub's, as a proxy's error page is not. */
export async function errorInBody(body: Promise<unknown>): Promise<FarhandError | undefined> {
  const failure = FailureBody.safeParse(await body.catch(() => undefined)).data?.error;
  return failure && FarhandError.from(failure);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function toFailure(error: unknown): Failure {
  return { kind: error instanceof FarhandError ? error.kind : "internal", message: messageOf(error) };
}

export function isKind(error: unknown, ...kinds: ErrorKind[]): error is FarhandError {
  return error instanceof FarhandError && kinds.includes(error.kind);
}

/** Parses what came from outside, naming the first field that is wrong. */
export function parse<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const field = issue?.path.length ? `${issue.path.join(".")}: ` : "";
  throw new FarhandError("invalid", `${what} is not valid. ${field}${issue?.message}`);
}

/** The message of an error's innermost cause, which `fetch` hides behind "fetch failed" and "terminated". */
export function rootCause(error: unknown): string {
  if (error instanceof AggregateError && error.errors.length > 0) return rootCause(error.errors[0]);
  return error instanceof Error && error.cause ? rootCause(error.cause) : messageOf(error);
}
