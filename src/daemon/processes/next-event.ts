import type { EventEmitter } from "node:events";

/** Resolves when the event is next emitted, or after this long. */
export function nextEvent(emitter: EventEmitter, name: string, ms: number): Promise<void> {
  return new Promise((resolve) => {
    const finish = () => {
      clearTimeout(timer);
      emitter.off(name, finish);
      resolve();
    };
    const timer = setTimeout(finish, ms).unref();
    emitter.on(name, finish);
  });
}
