import { PassThrough } from "node:stream";
import type { FastifyReply } from "fastify";
import { LIMITS } from "../../protocol/limits.ts";

/** Answers with server-sent events. `beat` is what keeps a quiet stream from looking idle to a proxy. */
export function streamEvents<Event extends object>(
  reply: FastifyReply,
  beat: { ms: number; text: string },
  work: (send: (event: Event) => void, hungUp: AbortSignal) => Promise<void>,
): Promise<void> {
  const stream = new PassThrough();
  const hungUp = hangUpOf(reply);
  const write = (text: string) =>
    stream.writableLength > LIMITS.sendQueueBytes ? reply.raw.destroy() : stream.write(`${text}\n\n`);
  const keepAlive = setInterval(() => write(beat.text), beat.ms);
  write(beat.text);
  // The last header keeps nginx from holding the stream back.
  void reply.type("text/event-stream").header("x-accel-buffering", "no").send(stream);
  return work((event) => write(`data: ${JSON.stringify(event)}`), hungUp).finally(() => {
    clearInterval(keepAlive);
    stream.end();
  });
}

/** Aborts when the caller has gone, or has its whole answer. */
export function hangUpOf({ raw }: FastifyReply): AbortSignal {
  const hungUp = new AbortController();
  if (raw.destroyed || raw.socket?.destroyed) hungUp.abort();
  raw.once("close", () => hungUp.abort());
  return hungUp.signal;
}
