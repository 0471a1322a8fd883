import { FarhandError } from "../base/errors.ts";
import { LIMITS } from "../protocol/limits.ts";

/** `FARHAND_HEARTBEAT` is in seconds, for proxies that drop an idle socket sooner than the default allows. */
export function heartbeatMs(): number {
  const given = process.env.FARHAND_HEARTBEAT;
  const ms = given ? Number(given) * 1000 : LIMITS.heartbeatMs;
  if (ms >= 100 && ms <= LIMITS.heartbeatMs) return ms;
  throw new FarhandError("config", `FARHAND_HEARTBEAT must be from 0.1 to 15 seconds, not "${given}".`);
}
