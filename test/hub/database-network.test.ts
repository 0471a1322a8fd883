import { Kysely, sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { postgresDialect } from "../../src/hub/store/postgres.ts";
import { startServices } from "../support/cluster.ts";
import { openChat, startHub, startMachine } from "../support/fleet.ts";
import { makeAuthority } from "../support/office-network.ts";
import { needProgram } from "../support/programs.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { launchNats, launchPgBouncer, queryPostgres } from "../support/services.ts";

/** PostgreSQL behind PgBouncer, which offers TLS from a private authority and pools by transaction. */
async function pooled(context) {
  needProgram(context, "pgbouncer");
  const [authority, { postgres }] = [makeAuthority(context), await startServices(context)];
  const bouncer = await launchPgBouncer(postgres.url, authority);
  onTestFinished(bouncer.remove);
  return { authority, url: bouncer.url };
}

test("a hub serves a chat from behind PgBouncer, and trusts a private authority for its database and NATS", async (context) => {
  const { authority, url } = await pooled(context);
  const nats = await launchNats("--tlscert", authority.cert, "--tlskey", authority.key);
  onTestFinished(nats.remove);
  const env = {
    FARHAND_DATABASE: `${url.replace("127.0.0.1", "localhost")}?sslmode=verify-full`,
    FARHAND_NATS: nats.url.replace("nats:", "tls:").replace("127.0.0.1", "localhost"),
    SSL_CERT_FILE: authority.file,
  };
  const services = { postgres: url, nats: nats.url };
  const [hub, model] = await Promise.all([startHub({ env, services, hubs: 1 }), startScriptedModel()]);
  const chat = await openChat(await hub.connect(), await startMachine(hub, "alpha", { model }));
  model.reply("pooled");
  await chat.send("go");
  await chat.has(1, "done");
  await expect.poll(() => queryPostgres(url, "SELECT id FROM chats")).toHaveLength(1);
});

test("each transaction has a limit on idling, which the pool's other clients don't inherit", async (context) => {
  const db = new Kysely({ dialect: postgresDialect((await pooled(context)).url) });
  onTestFinished(() => db.destroy());
  const limit = async (on) => (await sql`show idle_in_transaction_session_timeout`.execute(on)).rows[0];
  expect([await db.transaction().execute(limit), await limit(db)].flatMap(Object.values)).toEqual([
    "30s",
    "0",
  ]);
});
