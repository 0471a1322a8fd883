import { type Dialect, PostgresDialect, type PostgresPoolClient } from "kysely";
import { DatabaseError, Pool, type PoolClient, type PoolConfig, TypeOverrides, types } from "pg";
import { trustedAuthorities } from "../../platform/network/authorities.ts";
import { diskFull, overtaken, storable, unreachable } from "./transactions.ts";

const CONNECTIONS = 10;
const CONNECT_MS = 10_000;
const QUERY_MS = 30_000;
/**
 * A hub that freezes inside a transaction must not keep its locks from the others. The limit is set for each
 * transaction, since PgBouncer refuses it at start-up, and would leave a session's setting to its other clients.
 */
const IDLE_LIMIT = `set local idle_in_transaction_session_timeout = ${QUERY_MS}`;

export function postgresDialect(url: string): Dialect {
  const parsers = new TypeOverrides();
  // Every BIGINT here is a time, a count or an amount that a double holds exactly. A NUMERIC is a sum of them.
  for (const type of [types.builtins.INT8, types.builtins.NUMERIC]) parsers.setTypeParser(type, Number);
  const pool = new Pool({
    ...connectionTo(url),
    application_name: "farhand",
    types: parsers,
    max: CONNECTIONS,
    keepAlive: true,
    connectionTimeoutMillis: CONNECT_MS,
    query_timeout: QUERY_MS,
  });
  // A connection that breaks between queries would otherwise end the process. The next query reports it.
  pool.on("error", () => undefined);
  pool.on("connect", (client) => client.on("error", () => undefined));
  const connect = () => pool.connect().then(adapt, (error) => Promise.reject(unreachable(error)));
  return new PostgresDialect({ pool: { connect, end: () => pool.end() } });
}

/** A URL that asks for verified TLS, and names no files of its own, trusts this machine's authorities. */
function connectionTo(given: string): PoolConfig {
  const url = new URL(given);
  const aboutTls = [...url.searchParams].filter(([name]) => /^(ssl|uselibpqcompat)/.test(name));
  if (!/^sslmode,(prefer|require|verify-ca|verify-full)$/.test(aboutTls.join()))
    return { connectionString: given };
  // The client would let it replace the `ssl` option.
  url.searchParams.delete("sslmode");
  return { connectionString: url.href, ssl: { secureContext: trustedAuthorities() } };
}

function adapt(client: PoolClient): PostgresPoolClient {
  let broken: Error | undefined;
  async function query(text: string, values: readonly unknown[]) {
    // After a timeout, a rollback would only wait behind the query that never came back.
    if (broken) throw broken;
    try {
      const begins = /^(begin|start transaction)\b/.test(text);
      return await client.query(begins ? `${text}; ${IDLE_LIMIT}` : text, values.map(storable));
    } catch (error) {
      if (!endsConnection(error)) throw explain(error);
      broken = unreachable(error);
      throw broken;
    }
  }
  // The cast is for the overload that takes a cursor, which nothing here uses.
  return { query, release: () => client.release(broken) } as unknown as PostgresPoolClient;
}

/** Whether the connection failed, the server is stopping or is now a standby, or a deadlock ended the transaction. */
function endsConnection(error: unknown): boolean {
  return !(error instanceof DatabaseError) || /^(08|57P|25006|25P03|40P01)/.test(error.code ?? "");
}

function explain(error: unknown): unknown {
  const code = error instanceof DatabaseError && error.code;
  if (code === "53100") return diskFull(error);
  return code === "23503" || code === "23505" ? overtaken(error) : error;
}
