import { FailureBody, FarhandError, parse } from "../protocol/errors.ts";
import { type GatewayCall, GatewayEvent } from "../protocol/gateway.ts";
import { GRANT_HEADER, ROUTES } from "../protocol/http.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { ModelReply } from "../protocol/model.ts";
import { readEvents } from "./event-stream.ts";
import { rootCause } from "./failures.ts";
import { type Model, ModelError } from "./model.ts";
import { withWatchdog } from "./watchdog.ts";

/** A model of the hub's, reached with the machine's credential. `name` absent: the hub's default. `grant` says who pays. */
export function gatewayModel(hub: {
  hubUrl: string;
  credential: string;
  name?: string;
  grant?: string;
}): Model {
  const url = new URL(ROUTES.gateway, hub.hubUrl);
  const hubDown = (why: string) =>
    new ModelError(`Lost the hub at ${url.origin}, which carries the model: ${why}.`, {
      retryable: true,
      hubDown: true,
    });
  // The hub keeps the answer alive for as long as it waits on the provider.
  const patience = {
    ms: LIMITS.heartbeatMs * LIMITS.missedHeartbeats,
    stalled: () => hubDown("it went silent"),
  };

  return (request, { signal, onDelta }) =>
    withWatchdog({ ...patience, signal }, async (signal, alive) => {
      let whole: ModelReply | undefined;
      const take = (data: string) => {
        const { delta, reply, failure } = parse(GatewayEvent, JSON.parse(data), "The hub's answer");
        if (delta) onDelta(delta);
        whole ??= reply;
        if (!failure) return;
        throw new ModelError(failure.message, {
          retryable: failure.retryable,
          retryAfterMs: failure.retry_after_ms,
        });
      };
      try {
        const response = await fetch(url, {
          method: "POST",
          signal,
          // With "error", Node 20 stops heeding the signal once the request has been garbage-collected.
          redirect: "manual",
          headers: {
            authorization: `Bearer ${hub.credential}`,
            "content-type": "application/json",
            ...(hub.grant && { [GRANT_HEADER]: hub.grant }),
          },
          body: JSON.stringify({ model: hub.name, request } satisfies GatewayCall),
        });
        if (!response.ok) throw (await refusalIn(response)) ?? new Error(`it answered ${response.status}`);
        await readEvents(response, take, alive);
      } catch (error) {
        if (!whole) throw error instanceof FarhandError ? error : hubDown(rootCause(error));
      }
      if (!whole) throw hubDown("the reply broke off");
      return whole;
    });
}

/** Gives `undefined` for an answer that is not the hub's own, such as a proxy's error page. */
async function refusalIn(response: Response): Promise<FarhandError | undefined> {
  if (response.status === 413) {
    return new FarhandError("too_large", "This conversation is too large for the hub or its proxy to carry.");
  }
  const failure = FailureBody.safeParse(await response.json().catch(() => undefined)).data?.error;
  return failure && FarhandError.from(failure);
}
