import { FarhandError, isKind } from "../../base/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Params } from "../../protocol/methods.ts";
import { FORWARD_LANES } from "../../protocol/processes.ts";
import type { Stream } from "../../protocol/stream.ts";
import type { Principal } from "../auth/principal.ts";
import type { KeptProcess, Note } from "./process.ts";
import type { Processes } from "./processes.ts";

interface ForwardNote extends Note {
  kind: "forward";
  /** The id that its client gave it. */
  name: string;
}

interface Forward {
  connecting: Promise<KeptProcess<ForwardNote>>;
  streams: number;
  absence: NodeJS.Timeout;
}

/** The connections that clients forward to this machine's ports. Each belongs to the person who opened it. */
export class Forwards {
  private readonly open = new Map<string, Forward>();

  constructor(private readonly processes: Processes) {
    for (const process of processes.all<ForwardNote>("forward"))
      this.add(keyOf(process.note.person.id, process.note.name), Promise.resolve(process));
  }

  /** Carries a connection on a stream. `record` is called before a new one is made, and `admit` before any bytes pass. */
  async serve(
    { id: name, host, port, resumed }: Params<"forward.open">,
    { person, lease }: Principal,
    { accept, record, admit }: { accept(): Stream; record(): void; admit(): void },
  ): Promise<void> {
    const key = keyOf(person.id, name);
    let forward = this.open.get(key);
    if (!forward && resumed)
      throw new FarhandError("not_found", "The connection has been closed on the machine.");
    if (!forward) {
      if (this.open.size >= LIMITS.forwardedConnections)
        throw new FarhandError(
          "too_large",
          `${this.open.size} forwarded connections are open on this machine.`,
        );
      record();
      const note = {
        kind: "forward" as const,
        title: `${host}:${port}`,
        person,
        leases: lease ? [lease] : [],
        name,
      };
      const holding = { ahead: 1.5 * LIMITS.streamWindowBytes };
      forward = this.add(
        key,
        this.processes.start<ForwardNote>({ type: "connection", host, port }, holding, note),
      );
    }
    const process = await forward.connecting.catch((error) => {
      void this.close(person.id, name);
      if (!isKind(error, "invalid")) throw error;
      throw new FarhandError(
        "not_found",
        `Could not connect to ${host}:${port} from the machine: ${error.message}.`,
      );
    });
    const [input, offset] = await process.input();
    const stream = accept();
    const used = forward;
    used.streams++;
    stream.closed.addEventListener("abort", () => {
      used.streams--;
      used.absence.refresh();
    });
    const { stdout } = process;
    const sending = stream.send(FORWARD_LANES.fromServer, {
      read: (at, signal) => stdout.read(at, signal).finally(admit),
      release: (at) => stdout.release(at),
    });
    async function write(bytes: Uint8Array, at: number): Promise<void> {
      admit();
      await input.write(bytes, at);
      const { breakage } = process;
      // What the server said before it went is passed on first.
      if (breakage) throw await sending.then(() => breakage);
    }
    stream.serve(sending, stream.receive(FORWARD_LANES.toServer, { write, end: input.end }, offset));
  }

  close(person: string, name: string): Promise<void> {
    return this.remove(keyOf(person, name));
  }

  /** Stops watching for absent clients, since the next daemon does that. */
  leave(): void {
    for (const { absence } of this.open.values()) clearTimeout(absence);
  }

  private add(key: string, connecting: Forward["connecting"]): Forward {
    const absence = setTimeout(
      () => forward.streams === 0 && this.remove(key),
      LIMITS.absentCallerMs,
    ).unref();
    const forward: Forward = { connecting, streams: 0, absence };
    this.open.set(key, forward);
    return forward;
  }

  private async remove(key: string): Promise<void> {
    const forward = this.open.get(key);
    this.open.delete(key);
    clearTimeout(forward?.absence);
    // Whoever asked for the connection is told if it could not be made.
    const process = await forward?.connecting.catch(() => undefined);
    await process?.end();
    if (process) this.processes.forget(process);
  }
}

function keyOf(person: string, name: string): string {
  return `${person}\0${name}`;
}
