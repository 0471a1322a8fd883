import { findProgram } from "./programs.ts";
import { launchNats, launchPostgres, SERVICE_PROGRAMS } from "./services.ts";

/** One PostgreSQL and one NATS server for the whole cluster project. Each test's hubs get a database of their own. */
export default async function setup(project) {
  if (!SERVICE_PROGRAMS.every((name) => findProgram(name))) return undefined;
  const [postgres, nats] = await Promise.all([launchPostgres(), launchNats()]);
  project.provide("services", { postgres: postgres.url, nats: nats.url });
  return () => Promise.all([postgres.remove(), nats.remove()]);
}
