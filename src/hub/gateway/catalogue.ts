import { FarhandError } from "../../base/errors.ts";
import type { Endpoint } from "../../models/model.ts";
import { checkContext } from "../../models/model-info.ts";
import { FREE, type Prices } from "../../protocol/credits.ts";
import type { LentModels } from "../../protocol/http.ts";
import type { LentModel, ModelChange } from "../../protocol/routes/admin.ts";
import { blocked } from "../auth/permissions.ts";
import { deleteRows, findRow } from "../store/rows.ts";
import { readSetting, writeSetting } from "../store/settings.ts";
import { type Db, flag, type Tables } from "../store/tables.ts";
import { exclusively, overtaken } from "../store/transactions.ts";
import type { Vault } from "../store/vault.ts";

export interface HubModel extends Endpoint {
  name: string;
  /** Marked for agent execution. */
  agent: boolean;
  /** The variable that the key of a model from the environment came from. */
  keyVariable?: string;
  /** Present if its key is only in this variable, which is not set in this process. */
  missingVariable?: string;
}

/** If the hub's own environment has the variable `api_key_env`, it wins over the stored key. */
export type Change = ModelChange & { api_key_env?: string; default?: true };

type Row = Tables["models"];

/** Whether a change bears on how the provider is reached, and so calls for a trial. */
export function changesEndpoint({ type, base_url, model, api_key, api_key_env, headers }: Change): boolean {
  return [type, base_url, model, api_key, api_key_env, headers].some(Boolean);
}

/** A change as the audit log may hold it, with no secret. */
export function describeChange({ base_url, api_key, headers, ...rest }: Change): object {
  const host = base_url && new URL(base_url).host;
  return { ...rest, host, key: api_key ? "set" : undefined, headers: headers && "set" };
}

/** The models that a hub lends to its machines. */
export class Catalogue {
  constructor(
    private readonly db: Db,
    private readonly vault: Vault,
    /** A model whose key stays in this process's environment. Stored models come before it. */
    private readonly ambient?: HubModel,
  ) {}

  /** Adds a model, or changes the one of that name. `check` first gets it as it would be, and throws to save nothing. */
  async save(name: string, change: Change, check?: (model: HubModel) => Promise<unknown>): Promise<void> {
    checkContext(change.context);
    const checked = await this.changed(this.db, name, change);
    await check?.({ ...this.endpointOf(checked), name, agent: checked.agent === 1 });
    await exclusively(this.db, "team", async (db) => {
      const row = await this.changed(db, name, change);
      // A new key was meant for the address that was checked.
      if (row.base_url !== checked.base_url) throw overtaken(undefined);
      if (change.default && !row.agent)
        throw new FarhandError("invalid", `Mark "${name}" for agent execution before making it the default.`);
      await db
        .insertInto("models")
        .values(row)
        .onConflict((conflict) => conflict.column("name").doUpdateSet(row))
        .execute();
      if (change.default) await writeSetting(db, "default_model", name);
    });
  }

  /** The row with the change applied. What the change leaves out stays, but a secret only while its address does. */
  private async changed(db: Db, name: string, change: Change): Promise<Row> {
    const before = await findRow(db, "models", { name });
    const { type = before?.type, base_url = before?.base_url, model = before?.model } = change;
    if (!type || !base_url || !model) throw noSuchModel(name);
    const secrets = before && isSameAddress(before.base_url, base_url) ? before : undefined;
    const {
      api_key,
      api_key_env,
      headers,
      context = before?.context,
      max_output = before?.max_output,
    } = change;
    const key =
      api_key || api_key_env ? { api_key: api_key && this.vault.seal(api_key), api_key_env } : secrets;
    const { cache_write, ...prices } = { ...FREE, ...JSON.parse(before?.prices ?? "{}"), ...change.prices };
    return {
      name,
      type,
      base_url,
      model,
      api_key: key?.api_key || null,
      api_key_env: key?.api_key_env ?? null,
      headers: headers ? this.vault.seal(JSON.stringify(headers)) : (secrets?.headers ?? null),
      context: context ?? null,
      max_output: max_output ?? null,
      agent: flag(change.agent ?? before?.agent === 1),
      prices: JSON.stringify({ ...prices, cache_write: cache_write ?? undefined }),
      created: before?.created ?? Date.now(),
    };
  }

  async remove(name: string): Promise<void> {
    const { numDeletedRows } = await exclusively(this.db, "team", (db) => deleteRows(db, "models", { name }));
    if (numDeletedRows === 0n) throw noSuchModel(name);
  }

  async list(): Promise<LentModel[]> {
    const usual = await this.defaultName();
    const rows = await this.db.selectFrom("models").selectAll().orderBy("created").execute();
    const listed = rows.map(({ name, type, base_url, model, context, max_output, ...row }) => ({
      name,
      type,
      base_url,
      model,
      has_key: (row.api_key ?? row.api_key_env) !== null,
      context,
      max_output,
      agent: row.agent === 1,
      prices: JSON.parse(row.prices),
      stored: true,
    }));
    if (this.ambient && !listed.some(({ name }) => name === this.ambient?.name)) {
      const { name, type, baseUrl, model } = this.ambient;
      listed.push({
        name,
        type,
        base_url: baseUrl,
        model,
        has_key: true,
        context: null,
        max_output: null,
        agent: true,
        prices: FREE,
        stored: false,
      });
    }
    return listed.map((model) => ({ ...model, default: model.name === usual }));
  }

  /** The models that are marked for agent execution: the default, then the oldest first. */
  async lent(): Promise<LentModels> {
    const rows = await this.db.selectFrom("models").select(["name", "agent"]).orderBy("created").execute();
    const marked = rows.flatMap(({ name, agent }) => (agent ? name : []));
    if (this.ambient && !rows.some(({ name }) => name === this.ambient?.name)) marked.push(this.ambient.name);
    const chosen = await readSetting(this.db, "default_model");
    const models = marked.sort((a, b) => Number(b === chosen) - Number(a === chosen));
    return { default_model: models[0] ?? null, models };
  }

  async defaultName(): Promise<string | undefined> {
    return (await this.lent()).models[0];
  }

  /** The environment variables that hold stored models' keys. */
  async keyVariables(): Promise<string[]> {
    const rows = await this.db.selectFrom("models").select("api_key_env").execute();
    return rows.flatMap(({ api_key_env }) => api_key_env ?? []);
  }

  async forAgent(asked: string | undefined): Promise<Endpoint & { name: string; prices: Prices }> {
    const oldest = () => this.db.selectFrom("models").select("name").orderBy("created").executeTakeFirst();
    const name = asked ?? (await this.defaultName()) ?? (await oldest())?.name;
    if (name === undefined) {
      throw new FarhandError(
        "model",
        'There is no model yet. An admin can add one under Admin → Models, or with "farhand hub model add --agent". ' +
          "A message that starts with ! runs as a command, and needs none.",
      );
    }
    const row = await findRow(this.db, "models", { name });
    if (!row && name === this.ambient?.name) return { ...this.ambient, prices: FREE };
    if (!row) throw new FarhandError("model", `The hub has no model "${name}".`);
    if (!row.agent)
      throw await blocked(
        this.db,
        `The hub's model "${name}" is not marked for agent execution.`,
        "Models",
        `model set ${name} --agent`,
      );
    return { ...requireKey({ ...this.endpointOf(row), name }), prices: JSON.parse(row.prices) };
  }

  private endpointOf({ type, base_url, model, api_key, api_key_env, headers, ...limits }: Row) {
    const apiKey =
      (api_key_env && process.env[api_key_env]) ||
      (api_key && this.vault.open(api_key, "A provider's key")) ||
      undefined;
    return {
      type,
      baseUrl: base_url,
      model,
      apiKey,
      missingVariable: (!apiKey && api_key_env) || undefined,
      headers: headers ? JSON.parse(this.vault.open(headers, "A provider's header")) : undefined,
      context: limits.context ?? undefined,
      maxOutput: limits.max_output ?? undefined,
    };
  }
}

/** Gives the model, unless its key is in a variable that is not set here. */
export function requireKey<Model extends Pick<HubModel, "name" | "missingVariable">>(model: Model): Model {
  const { name, missingVariable } = model;
  if (!missingVariable) return model;
  throw new FarhandError(
    "config",
    `The hub's model "${name}" needs ${missingVariable} in the hub's environment.`,
  );
}

/** A slash at the end makes no other address, and the command line adds one to a bare host. */
function isSameAddress(one: string, other: string): boolean {
  return one.replace(/\/$/, "") === other.replace(/\/$/, "");
}

function noSuchModel(name: string): FarhandError {
  return new FarhandError("not_found", `The hub has no stored model "${name}".`);
}
