import { FarhandError } from "../../base/errors.ts";
import type { Endpoint } from "../../models/model.ts";
import { checkContext } from "../../models/model-info.ts";
import { FREE, type Prices } from "../../protocol/credits.ts";
import type { LentModels } from "../../protocol/http.ts";
import type { LentModel } from "../../protocol/routes/admin.ts";
import type { Parsed } from "../../protocol/routes/table.ts";
import { blocked } from "../auth/permissions.ts";
import { deleteRows, findRow } from "../store/rows.ts";
import { readSetting, writeSetting } from "../store/settings.ts";
import { type Db, flag, type Tables } from "../store/tables.ts";
import type { Vault } from "../store/vault.ts";

export interface HubModel extends Endpoint {
  name: string;
  /** Marked for agent execution. */
  agent: boolean;
  /** If the hub's own environment has this variable, it wins over the stored key. */
  keyVariable?: string;
  /** Absent: as they were, or free. */
  prices?: Prices;
}

/** The models that a hub lends to its machines. */
export class Catalogue {
  constructor(
    private readonly db: Db,
    private readonly vault: Vault,
    /** A model whose key stays in this process's environment. Stored models come before it. */
    private readonly ambient?: HubModel,
  ) {}

  /** Adds a model, or replaces the one of that name. */
  async save(given: HubModel): Promise<void> {
    const { name, type, baseUrl, model, apiKey, keyVariable, headers, context, maxOutput, agent, prices } =
      given;
    checkContext(context);
    const api_key = apiKey ? this.vault.seal(apiKey) : null;
    const fields = {
      type,
      base_url: baseUrl,
      model,
      api_key,
      api_key_env: keyVariable ?? null,
      headers: headers ? this.vault.seal(JSON.stringify(headers)) : null,
      context: context ?? null,
      max_output: maxOutput ?? null,
      agent: flag(agent),
      ...(prices && { prices: JSON.stringify(prices) }),
    };
    await this.db
      .insertInto("models")
      .values({ name, created: Date.now(), prices: JSON.stringify(FREE), ...fields })
      .onConflict((conflict) => conflict.column("name").doUpdateSet(fields))
      .execute();
  }

  async update(name: string, change: Omit<Parsed<"models.update">, "name">): Promise<void> {
    const row = await this.stored(name);
    const { agent, prices, context, max_output } = change;
    checkContext(context);
    if (change.default && !(agent ?? row.agent))
      throw new FarhandError("invalid", `Mark "${name}" for agent execution before making it the default.`);
    await this.db
      .updateTable("models")
      .set((row) => ({
        agent: agent === undefined ? row.ref("agent") : flag(agent),
        prices: prices && JSON.stringify(prices),
        context,
        max_output,
      }))
      .where("name", "=", name)
      .execute();
    if (change.default) await writeSetting(this.db, "default_model", name);
  }

  async remove(name: string): Promise<void> {
    await this.stored(name);
    await deleteRows(this.db, "models", { name });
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
    return {
      name,
      type: row.type,
      baseUrl: row.base_url,
      model: row.model,
      apiKey: this.keyOf(row),
      headers: this.headersOf(row),
      context: row.context ?? undefined,
      maxOutput: row.max_output ?? undefined,
      prices: JSON.parse(row.prices),
    };
  }

  /** A model's stored key, but only for the address that it was given for. */
  async storedKey(name: string, base_url: string): Promise<Pick<HubModel, "apiKey" | "keyVariable">> {
    const row = await findRow(this.db, "models", { name, base_url });
    return row ? { apiKey: this.keyOf(row), keyVariable: row.api_key_env ?? undefined } : {};
  }

  /** A model's stored headers, under the same rule as its key. */
  async storedHeaders(name: string, base_url: string): Promise<HubModel["headers"]> {
    const row = await findRow(this.db, "models", { name, base_url });
    return row && this.headersOf(row);
  }

  private headersOf({ headers }: Tables["models"]): HubModel["headers"] {
    return headers ? JSON.parse(this.vault.open(headers)) : undefined;
  }

  private async stored(name: string): Promise<Tables["models"]> {
    const row = await findRow(this.db, "models", { name });
    if (row) return row;
    throw new FarhandError("not_found", `The hub has no stored model "${name}".`);
  }

  private keyOf({ name, api_key, api_key_env }: Tables["models"]): string | undefined {
    const key =
      (api_key_env && process.env[api_key_env]) || (api_key && this.vault.open(api_key)) || undefined;
    if (key || !api_key_env) return key;
    throw new FarhandError(
      "config",
      `The hub's model "${name}" needs ${api_key_env} in the hub's environment.`,
    );
  }
}
