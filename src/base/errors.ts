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
  /** The input that is at fault, by its dotted path, and what a form says beside it. Absent: no one input is. */
  field: /* @__PURE__ */ z.optional(
    /* @__PURE__ */ z.object({ name: /* @__PURE__ */ z.string(), problem: /* @__PURE__ */ z.string() }),
  ),
});
export type Failure = z.infer<typeof Failure>;

/** The body of every HTTP answer that is not a success. */
export const FailureBody = /* @__PURE__ */ z.object({ error: Failure });

/** An error whose message is fit to show: what happened, where, and what to do. */
export class FarhandError extends Error {
  override name = "FarhandError";
  declare readonly field?: Failure["field"];

  constructor(
    readonly kind: ErrorKind,
    message: string,
    options?: ErrorOptions & Pick<Failure, "field">,
  ) {
    super(message, options);
    if (options?.field) this.field = options.field;
  }

  static from({ kind, message, field }: Failure): FarhandError {
    return new FarhandError(kind, message, { field });
  }
}

/** A refusal of one input, which a form shows beside the field of that name. */
export class FieldError extends FarhandError {
  constructor(kind: ErrorKind, name: string, problem: string) {
    super(kind, problem, { field: { name, problem } });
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

/** An error's message for someone at a form, who knows nothing of the call that a schema refused. */
export function plainMessageOf(error: Error): string {
  const field = error instanceof FarhandError && error.field;
  return field && field.problem !== error.message ? `Check "${field.name}". ${field.problem}` : error.message;
}

export function toFailure(error: unknown): Failure {
  if (!(error instanceof FarhandError)) return { kind: "internal", message: messageOf(error) };
  const { kind, message, field } = error;
  return { kind, message, ...(field && { field }) };
}

export function isKind(error: unknown, ...kinds: ErrorKind[]): error is FarhandError {
  return error instanceof FarhandError && kinds.includes(error.kind);
}

const QUOTED = 500;

/** Parses what came from outside, naming the first field that is wrong. */
export function parse<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const name = issue?.path.join(".");
  const problem = name && problemWith(schema, value);
  throw new FarhandError("invalid", `${what} is not valid. ${name ? `${name}: ` : ""}${issue?.message}`, {
    // Both can quote the input, which may be of any size.
    field: problem ? { name: name.slice(0, QUOTED), problem: problem.slice(0, QUOTED) } : undefined,
  });
}

/** A value's first fault as a sentence: in the schema's own words if it has any, and never in the library's. */
function problemWith(schema: z.ZodType, value: unknown): string | undefined {
  const [issue] = schema.safeParse(value, { error: plainWords }).error?.issues ?? [];
  const words = (issue?.code === "invalid_key" ? issue.issues[0] : issue)?.message;
  return words && `${words.charAt(0).toUpperCase()}${words.slice(1)}${/\w$/.test(words) ? "." : ""}`;
}

function plainWords(issue: z.core.$ZodRawIssue): string {
  if (issue.input === undefined || issue.input === "") return "fill this in";
  if (issue.code !== "too_big" && issue.code !== "too_small") return "this is not a value that can be used";
  const unit = issue.origin === "string" ? " characters" : "";
  if (issue.code === "too_big")
    return `use ${issue.inclusive ? "at most" : "less than"} ${issue.maximum}${unit}`;
  return `use ${issue.inclusive ? "at least" : "more than"} ${issue.minimum}${unit}`;
}

/** The message of an error's innermost cause, which `fetch` hides behind "fetch failed" and "terminated". */
export function rootCause(error: unknown): string {
  if (error instanceof AggregateError && error.errors.length > 0) return rootCause(error.errors[0]);
  return error instanceof Error && error.cause ? rootCause(error.cause) : messageOf(error);
}
