import type { IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { errorInBody, FarhandError, isKind, parse, rootCause } from "../base/errors.ts";
import { GRANT_HEADER, ROUTES } from "../protocol/http.ts";
import { LIMITS } from "../protocol/limits.ts";
import { type GatewayCall, GatewayEvent, type ModelReply } from "../protocol/model.ts";
import { readEvents, sendRequest, withWatchdog } from "./http.ts";
import { type Model, ModelError } from "./model.ts";

/** A model of the hub's, reached with the machine's credential. `name` absent: the hub's default. `grant` says who pays. */
export function gatewayModel(hub: {
  hubUrl: string;
  credential: string;
  /** The credential is a person's login instead, and they pay. */
  personal?: boolean;
  name?: string;
  grant?: string;
}): Model {
  const url = new URL(hub.personal ? ROUTES.personalGateway : ROUTES.gateway, hub.hubUrl);
  const hubDown = (why: string) =>
    new ModelError(`Lost the hub at ${url.origin}, which carries the model: ${why.replace(/\.$/, "")}.`, {
      retryable: true,
      hubDown: true,
    });
  // The hub keeps the answer alive for as long as it waits on the provider.
  const watchdog = {
    ms: LIMITS.heartbeatMs * LIMITS.missedHeartbeats,
    stalled: () => hubDown("it went silent"),
  };

  return (request, { signal, onDelta, onCharge }) =>
    withWatchdog({ ...watchdog, signal }, async (signal, alive) => {
      let whole: ModelReply | undefined;
      const take = (data: string) => {
        const { delta, charge, reply, failure } = parse(GatewayEvent, JSON.parse(data), "The hub's answer");
        if (charge) onCharge?.(charge);
        if (delta) onDelta(delta);
        whole ??= reply;
        if (!failure) return;
        throw new ModelError(failure.message, {
          retryable: failure.retryable,
          retryAfterMs: failure.retry_after_ms,
          context: failure.context,
        });
      };
      try {
        const headers = {
          authorization: `Bearer ${hub.credential}`,
          ...(hub.grant && { [GRANT_HEADER]: hub.grant }),
        };
        const call: GatewayCall = { model: hub.name, request };
        const response = await sendRequest(url, headers, call, signal);
        if (response.statusCode !== 200) throw await refusalIn(response);
        await readEvents(response, take, alive);
      } catch (error) {
        const isFinal = error instanceof FarhandError && !isKind(error, "offline", "rate_limited");
        if (!whole) throw isFinal ? error : hubDown(rootCause(error));
      }
      if (!whole) throw hubDown("the reply broke off");
      return whole;
    });
}

async function refusalIn(response: IncomingMessage): Promise<Error> {
  const error = await errorInBody(json(response));
  if (response.statusCode !== 413) return error ?? new Error(`it answered ${response.statusCode}`);
  return new FarhandError("too_large", "This conversation is too large for the hub or its proxy to carry.");
}
