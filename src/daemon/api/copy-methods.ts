import { ByteLog } from "../../base/byte-log.ts";
import { FarhandError, isKind } from "../../base/errors.ts";
import { malformed } from "../../client/node/copy/archive.ts";
import { ABANDONED_MS, Partials, removeAbandoned } from "../../client/node/copy/partials.ts";
import { Receiver } from "../../client/node/copy/receiver.ts";
import { checkFile, sendFiles } from "../../client/node/copy/sender.ts";
import { Target } from "../../client/node/copy/target.ts";
import { LANES } from "../../protocol/files.ts";
import type { Params } from "../../protocol/methods.ts";
import type { Stream } from "../../protocol/stream.ts";
import { ACCESS_ENDED, type Leases } from "../auth/leases.ts";
import { acceptStream, type Principal } from "../auth/principal.ts";
import { judgedSide, recordedBy } from "../gate/copy-gate.ts";
import type { SessionServices } from "../sessions/services.ts";
import type { Methods } from "./api.ts";
import type { SessionAccess } from "./session-access.ts";

/** How much a caller may leave unread of its outcomes before the machine takes no more of its files. */
const UNREAD_BYTES = 256_000;

interface Dependencies extends SessionServices {
  access: SessionAccess;
  leases: Leases;
}

/** The methods that copy files to and from this machine. All that a copy needs in order to resume is on the disk. */
export function copyMethods({ machine, access, leases }: Dependencies): Methods<"copy"> {
  /** The stream that writes for each copy, and when it will have let go of its files. */
  const writers = new Map<string, { stream: Stream; done: Promise<unknown> }>();
  const sweep = sweeper(machine.paths.partials);
  sweep();

  function sideFor(params: Omit<Params<"copy.read">, "sources">, principal: Principal, tool: string) {
    // Naming a mode has a refusal audited. A chat has a mode of its own.
    const { session, id, resumed, mode = session ? undefined : machine.config().mode } = params;
    const { gate } = access.enter(session, principal, mode);
    const recorded = resumed ? recordedBy(id, tool, principal, machine.paths.audit) : undefined;
    return judgedSide(gate, { tool, copy: id, recorded });
  }

  /** Lets the work run on until it ends, or until its caller's access does. */
  function serve(stream: Stream, { lease }: Principal, work: Promise<unknown>): void {
    stream.serve(work);
    const end = async () => stream.close(FarhandError.from(ACCESS_ENDED));
    leases.tie({ end }, Promise.allSettled([work]), lease);
  }

  return {
    "copy.check"({ session, path }, principal) {
      const { gate } = access.enter(session, principal);
      // The download that follows is what gets audited, if it is allowed.
      checkFile(judgedSide(gate, { tool: "download", recorded: (decision) => decision === "allow" }), path);
      return {};
    },

    "copy.read"(params, principal) {
      const side = sideFor(params, principal, params.session ? "download" : "copy_read");
      const stream = acceptStream(principal, params.stream);
      serve(stream, principal, sendFiles(stream, side, params));
      return {};
    },

    async "copy.write"(params, principal) {
      const copy = `${principal.person.id} ${params.id}`;
      // The machine may not have noticed yet that the copy's last stream is lost.
      for (let last = writers.get(copy); last; last = writers.get(copy)) {
        last.stream.close();
        await last.done;
      }
      const partials = new Partials(machine.paths.partials, copy);
      const target = new Target(sideFor(params, principal, "copy_write"), params, partials);
      const stream = acceptStream(principal, params.stream);
      const work = receiveFiles(stream, target, params.names.length, partials);
      const done = Promise.allSettled([work]).then(() => writers.delete(copy));
      writers.set(copy, { stream, done });
      serve(stream, principal, work.finally(sweep));
      return { into: target.into, held: params.unfinished ? partials.bytesOf(params.unfinished) : 0 };
    },
  };
}

/** Writes the files that come on a stream, and answers for each. A partial file is kept only if the stream is lost. */
async function receiveFiles(
  stream: Stream,
  target: Target,
  sources: number,
  partials: Partials,
): Promise<void> {
  const outcomes = new ByteLog();
  stream.closed.addEventListener("abort", () => outcomes.finish());
  stream.serve(stream.send(LANES.outcomes, outcomes));
  const receiver = new Receiver(target, {
    check({ source }) {
      if (source >= sources) throw malformed("it has a file that was not announced");
    },
    onOutcome(_entry, outcome) {
      outcomes.append(Buffer.from(`${JSON.stringify(outcome)}\n`));
      return outcomes.untilUnder(UNREAD_BYTES);
    },
  });
  let resumable = false;
  try {
    await stream.receive(LANES.files, receiver.sink(stream.closed));
  } catch (error) {
    resumable = isKind(error, "lost");
    throw error;
  } finally {
    await receiver.close(resumable);
    if (!resumable) partials.removeAll();
  }
  outcomes.finish();
}

/** Gives a function that removes abandoned partial files, now and for as long as any others are left. */
function sweeper(register: string): () => void {
  let timer: NodeJS.Timeout | undefined;
  return function sweep() {
    clearTimeout(timer);
    if (removeAbandoned(register)) timer = setTimeout(sweep, ABANDONED_MS).unref();
  };
}
