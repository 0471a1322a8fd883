import { isMap, parseDocument } from "yaml";
import * as z from "zod";
import { readText } from "../platform/files.ts";
import { HttpUrl } from "../protocol/http.ts";
import { headerVariables, PROVIDER_TYPES, ProviderHeaders } from "../protocol/model.ts";
import { MODES, SCOPES } from "../protocol/policy.ts";
import { absolutePath } from "./paths.ts";
import { editYaml, listOf, oneOf, parseYaml, scalar, shownAs, wholeNumber, yesOrNo } from "./yaml-file.ts";

/** `hub/NAME` is a model of the hub's. */
export const HUB_PROVIDER = "hub";

const Directory = z
  .string()
  .regex(/^(\/|~(\/|$))/, "expected a path that starts with / or ~/")
  .transform((path) => absolutePath(path));

export const VariableName = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, "expected the name of an environment variable, not its value");

export const ModelReference = z
  .string()
  .regex(/^[^/]+\/.+/, "expected PROVIDER/MODEL, such as local/qwen or hub/NAME");

const ModelLimits = z.strictObject({ context: wholeNumber.optional(), max_output: wholeNumber.optional() });

const Provider = z
  .strictObject({
    type: oneOf(PROVIDER_TYPES),
    base_url: HttpUrl.optional(),
    api_key_env: VariableName.optional(),
    models: listOf(z.string()),
    headers: ProviderHeaders.optional(),
    ...ModelLimits.shape,
    limits: z.record(z.string(), ModelLimits).default({}),
    stall_timeout: wholeNumber.pipe(z.number().max(300, "expected 300 seconds at most")).optional(),
  })
  .refine(({ type, base_url }) => type !== "openai-compatible" || base_url, {
    path: ["base_url"],
    error: "this is required for an openai-compatible provider",
  });
export type Provider = z.infer<typeof Provider>;

const Remote = z.strictObject({
  enabled: yesOrNo.default(false),
  scope: oneOf(SCOPES).default("roots"),
  roots: listOf(Directory),
  read_roots: listOf(Directory),
  max_mode: oneOf(MODES).default("edit"),
  approval_timeout: wholeNumber.default(600),
  require_trust: yesOrNo.default(true),
  terminal: yesOrNo.default(false),
  terminal_users: listOf(z.string()),
  audit_copy: yesOrNo.default(false),
});

const McpServer = z
  .strictObject({
    command: z.string().optional(),
    args: listOf(scalar),
    env: z.record(VariableName, scalar).default({}),
    pass_env: listOf(VariableName),
    url: HttpUrl.optional(),
    api_key_env: VariableName.optional(),
    timeout: wholeNumber.default(120),
  })
  .refine(({ command, url }) => !command !== !url, "expected either command or url");
export type McpServer = z.infer<typeof McpServer>;

const McpName = z.string().regex(/^[\w-]{1,24}$/, "expected a name of up to 24 letters, digits, - and _");

const Days = shownAs(
  { anyOf: [{ type: "integer", minimum: 1 }, { const: "forever" }] },
  z.string().regex(/^(forever|[1-9]\d{0,5})$/i, "expected a number of days, with no unit, or forever"),
).transform((days) => Number(days) || Number.POSITIVE_INFINITY);

const Retention = z.strictObject({
  transcripts: Days.default(Number.POSITIVE_INFINITY),
  saved_output: Days.default(30),
  snapshots: Days.default(30),
});

export const Config = z
  .strictObject({
    model: ModelReference.optional(),
    providers: z.record(z.string(), Provider).default({}),
    mode: oneOf(MODES).default("edit"),
    search: z
      .strictObject({
        type: oneOf(["searxng", "brave"]),
        base_url: HttpUrl.optional(),
        api_key_env: VariableName.optional(),
      })
      .refine(({ type, base_url }) => type !== "searxng" || base_url, {
        path: ["base_url"],
        error: "this is required for searxng",
      })
      .refine(({ type, api_key_env }) => type !== "brave" || api_key_env, {
        path: ["api_key_env"],
        error: "this is required for brave",
      })
      .optional(),
    mcp: z.record(McpName, McpServer).default({}),
    sandbox: oneOf(["auto", "require", "off"]).default("auto"),
    remote: Remote.prefault({}),
    retention: Retention.prefault({}),
  })
  .superRefine(({ model, providers }, context) => {
    const report = (path: string[], message: string) => context.addIssue({ code: "custom", path, message });
    if (Object.hasOwn(providers, HUB_PROVIDER)) {
      report(["providers", HUB_PROVIDER], "this name is kept for the hub's models");
    }
    const known = [...Object.keys(providers), HUB_PROVIDER];
    const provider = model?.includes("/") ? splitModel(model).provider : HUB_PROVIDER;
    if (!known.includes(provider)) {
      report(
        ["model"],
        `there is no provider "${provider}". Add it under providers, or use ${known.join(" or ")}.`,
      );
    }
  });
export type Config = z.infer<typeof Config>;

/** The environment variables that hold the keys of the machine's services. */
export function keyVariables({ providers, search, mcp }: Config): string[] {
  const servers = Object.values(mcp);
  const keys = [...Object.values(providers), search, ...servers].flatMap(
    (service) => service?.api_key_env ?? [],
  );
  const inHeaders = Object.values(providers).flatMap(({ headers }) => headerVariables(headers));
  return [...new Set([...keys, ...inHeaders, ...servers.flatMap(({ pass_env }) => pass_env)])];
}

/** Only the first slash divides: `router/meta/llama` is the model `meta/llama`. */
export function splitModel(reference: string): { provider: string; model: string } {
  const slash = reference.indexOf("/");
  return { provider: reference.slice(0, slash), model: reference.slice(slash + 1) };
}

/** Gives a function that reads the file as it is now, and parses it only when it has changed. */
export function configReader(path: string): () => Config {
  let last: { text: string; config: Config } | undefined;
  return () => {
    const text = readText(path) ?? "";
    if (last?.text !== text) last = { text, config: parseYaml(path, text, Config) };
    return last.config;
  };
}

export function readConfig(path: string): Config {
  return configReader(path)();
}

/** Whether someone has written the file's `remote` section. */
export function limitsRemoteWork(path: string): boolean {
  return parseDocument(readText(path)?.replaceAll("\r", "\n") ?? "").has("remote");
}

export function editRemote(
  path: string,
  changes: Partial<Record<keyof Config["remote"], string | string[]>>,
) {
  editYaml(path, Config, (document) => {
    if (!isMap(document.get("remote"))) document.set("remote", document.createNode({}));
    for (const [key, value] of Object.entries(changes)) document.setIn(["remote", key], value);
  });
}
