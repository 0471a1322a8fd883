import { issueCredential } from "../../hub/auth/credentials.ts";
import { signInLink } from "../../hub/auth/sign-in-link.ts";
import { addMember, memberNamed } from "../../hub/auth/users.ts";
import { Catalogue } from "../../hub/gateway/catalogue.ts";
import { openStore } from "../../hub/store/open.ts";
import { writeSetting } from "../../hub/store/settings.ts";
import type { Db } from "../../hub/store/tables.ts";
import { openVault } from "../../hub/store/vault.ts";
import { VariableName } from "../../platform/config.ts";
import { farhandPaths } from "../../platform/paths.ts";
import { parse } from "../../protocol/errors.ts";
import { ModelName, type Permission } from "../../protocol/http.ts";
import type { ProviderType } from "../../protocol/model.ts";
import { usualBaseUrl } from "../../protocol/presets.ts";
import { print, remark } from "../output/terminal.ts";

interface InWorkspace {
  workspace: string;
}

export function addUser(name: string, options: InWorkspace & { admin?: boolean; allow?: Permission[] }) {
  return withStore(async (db) => {
    const { admin = false, allow: permissions = [] } = options;
    const { user, workspace } = await addMember(db, {
      name,
      workspace: options.workspace,
      admin,
      permissions,
    });
    const role = user.admin ? "an admin" : "a member";
    print(
      `${user.name} is ${role} in ${workspace.name}. Permissions: ${user.permissions.join(", ") || "none"}.`,
    );
    if (!user.permissions.includes("run")) remark("To chat they need the run permission: add --allow run.");
  });
}

export function printLink(name: string, { workspace, publicUrl }: InWorkspace & { publicUrl: URL }) {
  return withStore(async (db) =>
    print(await signInLink(db, await memberNamed(db, name, workspace), publicUrl.href)),
  );
}

export function createKey(name: string, options: InWorkspace & { enrol?: boolean; shared?: boolean }) {
  return withStore(async (db) => {
    const { user, workspace } = await memberNamed(db, name, options.workspace);
    const kind = options.enrol ? "enrol" : "api";
    print(
      await issueCredential(db, { kind, user: user.id, workspace: workspace.id, shared: options.shared }),
    );
  });
}

interface ModelOptions {
  type: ProviderType;
  baseUrl?: URL;
  model: string;
  apiKeyEnv?: string;
  agent?: boolean;
}

export function addModel(name: string, { type, baseUrl, model, apiKeyEnv, agent = false }: ModelOptions) {
  const keyVariable = parse(VariableName.optional(), apiKeyEnv, "--api-key-env");
  const apiKey = keyVariable && process.env[keyVariable]?.trim();
  const endpoint = { type, baseUrl: baseUrl?.href ?? usualBaseUrl(type), model, apiKey };
  return withStore(async (db) => {
    const models = new Catalogue(db, openVault(farhandPaths()));
    await models.save({ ...endpoint, name: parse(ModelName, name, "The model's name"), keyVariable, agent });
    print(`Saved hub/${name}${(await models.defaultName()) === name ? ", the default for agents" : ""}.`);
    if (!agent) remark("Agents can't use it until it is added with --agent.");
    if (keyVariable && !apiKey)
      remark(`${keyVariable} is not set here, so the hub must be started with it.`, "yellow");
  });
}

export function setAgents(value: "on" | "off") {
  return withStore(async (db) => {
    await writeSetting(db, "agents", value);
    print(`Agents are ${value}.`);
  });
}

async function withStore(work: (db: Db) => Promise<void>): Promise<void> {
  const db = await openStore(farhandPaths().hubDatabase);
  try {
    await work(db);
  } finally {
    await db.destroy();
  }
}
