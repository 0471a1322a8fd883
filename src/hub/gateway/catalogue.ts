import type { Endpoint } from "../../models/model.ts";
import { FarhandError } from "../../protocol/errors.ts";
import { type Db, flag, type Tables } from "../store/tables.ts";
import type { Vault } from "../store/vault.ts";

export interface HubModel extends Endpoint {
  name: string;
  /** Marked for agent execution. */
  agent: boolean;
  /** If the hub's own environment has this variable, it wins over the stored key. */
  keyVariable?: string;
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
  async save({ name, type, baseUrl, model, apiKey, keyVariable, agent }: HubModel): Promise<void> {
    const api_key = apiKey ? this.vault.seal(apiKey) : null;
    const fields = {
      type,
      base_url: baseUrl,
      model,
      api_key,
      api_key_env: keyVariable ?? null,
      agent: flag(agent),
    };
    await this.db
      .insertInto("models")
      .values({ name, created: Date.now(), ...fields })
      .onConflict((conflict) => conflict.column("name").doUpdateSet(fields))
      .execute();
  }

  /** The models that are marked for agent execution, oldest first. */
  async names(): Promise<string[]> {
    const rows = await this.db
      .selectFrom("models")
      .select("name")
      .where("agent", "=", 1)
      .orderBy("created")
      .execute();
    return [...new Set([...rows, this.ambient ?? []].flat().map(({ name }) => name))];
  }

  async defaultName(): Promise<string | undefined> {
    return (await this.names())[0];
  }

  /** The environment variables that hold stored models' keys. */
  async keyVariables(): Promise<string[]> {
    const rows = await this.db.selectFrom("models").select("api_key_env").execute();
    return rows.flatMap(({ api_key_env }) => api_key_env ?? []);
  }

  async forAgent(asked: string | undefined): Promise<Endpoint> {
    const name = asked ?? (await this.defaultName());
    if (name === undefined) {
      throw new FarhandError(
        "model",
        'There is no model yet. An admin can add one in the web app, or with "farhand hub model add --agent". ' +
          "A message that starts with ! runs as a command, and needs none.",
      );
    }
    const row = await this.db.selectFrom("models").selectAll().where("name", "=", name).executeTakeFirst();
    if (row?.agent)
      return { type: row.type, baseUrl: row.base_url, model: row.model, apiKey: this.keyOf(row) };
    if (name === this.ambient?.name) return this.ambient;
    if (!row) throw new FarhandError("model", `The hub has no model "${name}".`);
    const advice = 'An admin can add it again with "farhand hub model add --agent".';
    throw new FarhandError(
      "denied",
      `The hub's model "${name}" is not marked for agent execution. ${advice}`,
    );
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
