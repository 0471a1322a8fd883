import { onTestFinished } from "vitest";
import { startHub } from "./fleet.ts";
import { needProgram } from "./programs.ts";
import { launchNats, launchPostgres, SERVICE_PROGRAMS } from "./services.ts";

/** A PostgreSQL and a NATS server of this test's own. Each has `url`, `child`, `crash()` and `restart()`. */
export async function startServices(context) {
  for (const program of SERVICE_PROGRAMS) needProgram(context, program);
  const own = async (launching) => {
    const service = await launching;
    onTestFinished(service.remove);
    return service;
  };
  const [postgres, nats] = await Promise.all([own(launchPostgres()), own(launchNats())]);
  return { postgres, nats };
}

/**
 * Hubs on services of their own, behind a round-robin balancer. It is used like the result of `startHub`, and its `url`
 * is the balancer's. Each of its `hubs` can be called, crashed and restarted by itself.
 */
export async function startCluster(context, { hubs = 2, env = {}, args = [] } = {}) {
  const { postgres, nats } = await startServices(context);
  const services = { postgres: postgres.url, nats: nats.url };
  return Object.assign(await startHub({ env, args, hubs, services }), { postgres, nats });
}
