import * as z from "zod";
import { pause } from "../../base/async.ts";
import { FarhandError, isKind } from "../../base/errors.ts";
import { type HubRequest, requestHub } from "../../client/hub-http.ts";
import { describeSystem } from "../../platform/system.ts";
import {
  DEVICE_CLIENT,
  DEVICE_GRANT,
  type DeviceScope,
  SIGN_IN_ROUTES,
} from "../../protocol/routes/sign-in.ts";
import { oneLine, remark } from "../process/output.ts";

const PATIENCE_MS = 15_000;
/** RFC 8628, section 3.5. */
const SLOW_DOWN_SECONDS = 5;

const Refusal = z.object({ error: z.string() });
const [START, TOKEN] = [SIGN_IN_ROUTES["device.start"], SIGN_IN_ROUTES["device.token"]];

/** Gets a key by the OAuth device flow: a person approves this machine in any browser. */
export async function keyFromBrowser(hub: URL, scope: DeviceScope, hostname: string): Promise<string> {
  const post = <T>(path: string, fields: Record<string, string>, schemas: HubRequest<T>) => {
    const body = new URLSearchParams({ client_id: DEVICE_CLIENT, ...fields });
    const signal = AbortSignal.timeout(PATIENCE_MS);
    return requestHub(new URL(path, hub), { ...schemas, method: "POST", body, signal });
  };
  const os = describeSystem().slice(0, 200);
  const started = await post(START.path, { scope, hostname, os }, { answer: START.output });
  remark(
    `Open this in a browser, here or anywhere:\n\n  ${oneLine(started.verification_uri_complete)}\n`,
    "cyan",
  );
  remark(`Check that it shows ${hostname} and the code ${oneLine(started.user_code)}. Waiting…`);

  const deadline = performance.now() + started.expires_in * 1000;
  const fields = { grant_type: DEVICE_GRANT, device_code: started.device_code };
  const schemas = { answer: z.union([TOKEN.output, Refusal]), refusal: Refusal };
  for (let { interval } = started; performance.now() < deadline; ) {
    await pause(interval * 1000);
    const answer = await post(TOKEN.path, fields, schemas).catch((error) => {
      // The hub keeps the request across a restart, so polling goes on.
      if (isKind(error, "offline")) return { error: "authorization_pending" };
      throw error;
    });
    if ("access_token" in answer) return answer.access_token;
    if (answer.error === "access_denied")
      throw new FarhandError("denied", "The sign-in was refused in the browser.");
    if (answer.error === "slow_down") interval += SLOW_DOWN_SECONDS;
    else if (answer.error === "expired_token") break;
    else if (answer.error !== "authorization_pending")
      throw new FarhandError("auth", `The hub ended this sign-in: ${answer.error}.`);
  }
  throw new FarhandError("timeout", "Nobody approved this sign-in in time. Run the command again.");
}
