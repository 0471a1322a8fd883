import { once } from "node:events";
import { basename } from "node:path";
import { PassThrough } from "node:stream";
import type { FastifyReply } from "fastify";
import { type Failure, FarhandError, toFailure } from "../../base/errors.ts";
import { machineOf } from "../../base/ids.ts";
import type { Output } from "../../client/node/copy/receiver.ts";
import { pull } from "../../client/node/copy/transfer.ts";
import { type Handlers, hangUpOf } from "../http/handlers.ts";
import { asClient } from "../relay/inner-client.ts";

export const downloadRoute: Handlers<"files.download"> = {
  /** What is refused before the first byte gets a status code. Anything later cuts the answer short of its length. */
  async "files.download"({ session, path }, context) {
    const { reply } = context;
    const signal = hangUpOf(reply);
    let body: Output | undefined;
    let failure: Failure | undefined = { kind: "invalid", message: "The machine sent no file." };
    await asClient(context, (hub) =>
      pull(
        hub,
        {
          machine: machineOf(session),
          session,
          sources: [path],
          signal,
          onOutcome(_entry, { error }) {
            if (error) throw FarhandError.from(error);
            failure = undefined;
          },
        },
        {
          makeFolder: () => undefined,
          async open({ bytes, offset }) {
            if (body || offset > 0)
              throw new FarhandError("invalid", "The machine sent what was not asked for.");
            body = attachment(reply, basename(path), bytes, signal);
            return body;
          },
          failureOf: (_place, error) => toFailure(error),
        },
      ),
    ).catch((error) => {
      failure &&= toFailure(error);
    });
    if (!failure) return;
    if (body || signal.aborted) reply.raw.destroy();
    else throw FarhandError.from(failure);
  },
};

/** Answers with a file that no browser will show, and holds its last byte back until the checksum has been found right. */
function attachment(reply: FastifyReply, name: string, bytes: number, hungUp: AbortSignal): Output {
  const body = new PassThrough();
  const encoded = encodeURIComponent(name.toWellFormed()).replace(
    /['()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16)}`,
  );
  void reply
    .headers({
      "content-type": "application/octet-stream",
      "content-length": bytes,
      "content-disposition": `attachment; filename*=UTF-8''${encoded}`,
      "content-security-policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
      "cross-origin-resource-policy": "same-origin",
      // Otherwise nginx would first spool the file to its own disk.
      "x-accel-buffering": "no",
    })
    .send(body);
  let missing = bytes;
  let last: Uint8Array | undefined;
  return {
    async write(piece) {
      missing -= piece.length;
      if (missing === 0) last = piece.subarray(-1);
      if (!body.write(missing === 0 ? piece.subarray(0, -1) : piece))
        await once(body, "drain", { signal: hungUp });
    },
    commit: async () => void body.end(last),
    close: async () => undefined,
  };
}
