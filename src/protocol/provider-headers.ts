import * as z from "zod";
import { FarhandError, parse } from "../base/errors.ts";

/** The connection sets these itself. */
const RESERVED = /^(host|connection|content-(length|type)|transfer-encoding)$/i;
const VARIABLE = /\$\{([A-Za-z_]\w*)\}/g;

/** What a gateway wants sent with each request. Any value may be a secret, so no message quotes one. */
export const ProviderHeaders = z
  .record(
    z.string(),
    z
      .string()
      .trim()
      .max(8_000)
      .regex(/^[\t -~]*$/, "expected one line of ASCII"),
  )
  .superRefine((headers, context) => {
    for (const name of Object.keys(headers)) {
      const report = (message: string) => context.addIssue({ code: "custom", path: [name], message });
      if (!/^[\w.-]+$/.test(name)) report("expected a header's name, such as api-key");
      if (RESERVED.test(name)) report("Farhand sets this header itself");
    }
  });
export type ProviderHeaders = z.infer<typeof ProviderHeaders>;

/** Reads `Name: value` lines, as curl takes them. Undefined: there are none. */
export function parseHeaders(lines: readonly string[]): ProviderHeaders | undefined {
  const pairs = lines
    .filter((line) => line.trim())
    .map((line) => {
      const colon = line.indexOf(":");
      if (colon < 0) throw new FarhandError("invalid", 'Write each header as "Name: value".');
      return [line.slice(0, colon).trim(), line.slice(colon + 1)];
    });
  return pairs.length > 0 ? parse(ProviderHeaders, Object.fromEntries(pairs), "A header") : undefined;
}

/** The environment variables that the values name, each as `${NAME}`. */
export function headerVariables(headers: ProviderHeaders = {}): string[] {
  return Object.values(headers).flatMap((value) =>
    [...value.matchAll(VARIABLE)].map(([, name = ""]) => name),
  );
}

export function fillHeaders(
  headers: ProviderHeaders,
  valueFor: (variable: string) => string,
): ProviderHeaders {
  const filled = Object.entries(headers).map(([name, value]) => [
    name,
    value.replace(VARIABLE, (_whole, variable) => valueFor(variable)),
  ]);
  return parse(ProviderHeaders, Object.fromEntries(filled), "A header");
}
