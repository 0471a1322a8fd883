import { randomBytes, randomInt } from "node:crypto";
import type { FastifyReply } from "fastify";
import { FarhandError } from "../../base/errors.ts";
import { DEVICE_CLIENT, DEVICE_GRANT } from "../../protocol/routes/sign-in.ts";
import { type Attempt, countAttempt, forgiveAttempt } from "../auth/attempts.ts";
import { recordSignIn } from "../auth/audit.ts";
import {
  findCredential,
  hashSecret,
  issueCredential,
  keyBehind,
  requireCredential,
} from "../auth/credentials.ts";
import type { Principal } from "../auth/principal.ts";
import type { HandlersOf, RequestContext } from "../http/handlers.ts";
import { deleteRows, findRow, updateRows } from "../store/rows.ts";

const LIFETIME_SECONDS = 600;
const POLL_SECONDS = 2;
/** A code has no vowels, so it spells no word, and no letter that looks like a digit (RFC 8628, section 6.1). */
const CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ";

/** The device sign-in of OAuth (RFC 8628), which `farhand login` uses. */
export const deviceRoutes: HandlersOf<"device."> = {
  async "device.start"({ client_id, ...asked }, { db, reply, request, hubUrl }) {
    if (client_id !== DEVICE_CLIENT) return refuse(reply, "invalid_client");
    await countAttempt(db, ["device from", request.ip]);
    const device_code = randomBytes(32).toString("hex");
    const code = tidyCode(
      Array.from({ length: 8 }, () => CODE_LETTERS[randomInt(CODE_LETTERS.length)]).join(""),
    );
    await db
      .insertInto("device_requests")
      .values({
        ...asked,
        hash: hashSecret(device_code),
        code,
        address: request.ip,
        state: "pending",
        polled: 0,
        expires: Date.now() + LIFETIME_SECONDS * 1000,
      })
      .execute();
    const page = `${hubUrl}device`;
    return {
      device_code,
      user_code: code,
      verification_uri: page,
      verification_uri_complete: `${page}?code=${code}`,
      expires_in: LIFETIME_SECONDS,
      interval: POLL_SECONDS,
    };
  },

  async "device.token"({ client_id, grant_type, device_code }, { db, reply }) {
    if (client_id !== DEVICE_CLIENT) return refuse(reply, "invalid_client");
    if (grant_type !== DEVICE_GRANT) return refuse(reply, "unsupported_grant_type");
    const hash = hashSecret(device_code);
    const now = Date.now();
    const asked = await findRow(db, "device_requests", { hash });
    if (!asked) return refuse(reply, "invalid_grant");
    if (asked.expires < now) return refuse(reply, "expired_token");
    if (asked.state === "pending") {
      await updateRows(db, "device_requests", { hash }, { polled: now });
      // Half the interval, since the network can bring two honest polls closer together.
      return refuse(reply, now - asked.polled < POLL_SECONDS * 500 ? "slow_down" : "authorization_pending");
    }
    const { numDeletedRows } = await deleteRows(db, "device_requests", { hash });
    const approver = asked.state === "approved" && (await findCredential(db, asked.approver_hash ?? ""));
    if (numDeletedRows === 0n) return refuse(reply, "invalid_grant");
    if (!approver) return refuse(reply, "access_denied");
    const access_token = await issueCredential(db, {
      user: approver.user_id ?? undefined,
      workspace: approver.workspace_id,
      parent: keyBehind(approver),
      precondition: (db) => requireCredential(db, approver.hash),
      name: `farhand login on ${asked.hostname || asked.address}`,
      ...(asked.scope === "enrol"
        ? { kind: "enrol", singleUse: true, lifetimeMs: LIFETIME_SECONDS * 1000 }
        : { kind: "api", login: true }),
    });
    return { access_token, token_type: "Bearer", scope: asked.scope };
  },

  "device.read": ({ code }, context) => findPending(context, code),

  async "device.answer"({ code, approve, machine_only }, context) {
    const { hash, hostname, address, scope: asked } = await findPending(context, code);
    if (machine_only && asked === "login")
      throw new FarhandError("invalid", "This machine asked only for a login, and not to be enrolled.");
    const scope = machine_only ? "enrol" : asked;
    const { db, actor } = context;
    const answer = {
      state: approve ? "approved" : "refused",
      scope,
      approver_hash: actor.credential.hash,
    } as const;
    const { numUpdatedRows } = await updateRows(db, "device_requests", { hash, state: "pending" }, answer);
    if (numUpdatedRows === 0n) throw noSuchCode();
    await recordSignIn(context, actor.name, approve ? "device.approve" : "device.refuse", {
      hostname,
      address,
      scope,
    });
  },
};

/** OAuth's own form of error, which its clients expect. */
function refuse(reply: FastifyReply, error: string): FastifyReply {
  return reply.status(400).send({ error });
}

async function findPending({ db, actor }: RequestContext<Principal>, typed: string) {
  const attempt: Attempt = ["code by", actor.user.id];
  await countAttempt(db, attempt);
  const asked = await findRow(db, "device_requests", { code: tidyCode(typed), state: "pending" });
  if (!asked || asked.expires <= Date.now()) throw noSuchCode();
  await forgiveAttempt(db, attempt);
  return asked;
}

function tidyCode(typed: string): string {
  const letters = typed.toUpperCase().replace(/[^A-Z]/g, "");
  return `${letters.slice(0, 4)}-${letters.slice(4)}`;
}

function noSuchCode(): FarhandError {
  return new FarhandError(
    "not_found",
    'No machine is waiting under that code. Check it, or run "farhand login" again.',
  );
}
