import { useEffect, useEffectEvent, useRef, useState } from "react";
import { type Failure, toFailure } from "../../base/errors.ts";
import { TerminalClient } from "../../client/terminal.ts";
import { type ShellCommand, TERMINAL } from "../../protocol/terminal.ts";
import { useHub } from "../data/hub.tsx";
import { Emulator } from "./emulator.ts";

export interface TerminalState {
  /** Absent: nothing has been shown yet. */
  directory?: string;
  unreachable?: boolean;
  /** The shell is too large for this client, because another typed last. */
  overflows?: boolean;
  /** The last command to end. */
  latest?: ShellCommand;
  /** The start of the command that is running, and the number that it will have. */
  running?: string;
  next?: number;
  exitCode?: number;
  failure?: Failure;
}

interface Options {
  machine: string;
  session: string | undefined;
  /** Called for each command that ends while the panel is open. */
  onCommand(command: ShellCommand): void;
  onLeave(): void;
}

/** Attaches the element that gets `screen` to the chat's shell, for as long as the component is mounted. */
export function useTerminal({ machine, session, onCommand, onLeave }: Options) {
  const { connection } = useHub();
  const screen = useRef<HTMLDivElement>(null);
  const live = useRef<{ emulator: Emulator; client: TerminalClient }>(undefined);
  const [state, setState] = useState<TerminalState>({});
  const announce = useEffectEvent(onCommand);
  const leave = useEffectEvent(onLeave);

  // A direct chat's first id changes nothing about its shell, so it isn't worth a flicker and the keyboard's focus.
  const [chat, setChat] = useState({ shown: session, opened: session });
  if (session !== chat.shown) setChat({ shown: session, opened: chat.shown && session });

  useEffect(() => {
    if (!screen.current) return;
    const mounted = new AbortController();
    const update = (change: TerminalState) =>
      mounted.signal.aborted ||
      setState((old) =>
        Object.entries(change).every(([name, value]) => Reflect.get(old, name) === value)
          ? old
          : { ...old, ...change },
      );
    const measure = () => {
      const [room, { cols, rows }] = [emulator.room(), emulator.size];
      update({ overflows: cols > room.cols || rows > room.rows });
    };
    const emulator = new Emulator(screen.current, {
      onKeys: (keys) => client.type(keys),
      onResize: () => client.resize(),
      onLeave: () => leave(),
    });

    let seen: number | undefined;
    async function collect(finished: number) {
      const first = seen === undefined ? finished : Math.max(seen, finished - TERMINAL.commands) + 1;
      for (let number = Math.max(first, 1); number <= finished; number++) {
        const latest = await client.command(number);
        if (latest) update({ latest });
        if (latest && seen !== undefined) announce(latest);
      }
      seen = finished;
    }

    const client: TerminalClient = new TerminalClient(
      connection,
      { machine, session: chat.opened },
      {
        room: () => emulator.room(),
        onReach: (reachable) => update({ unreachable: !reachable }),
        async show(output) {
          await emulator.show(output);
          update({ directory: output.directory });
          measure();
          await collect(output.finished);
          update({ running: output.running, next: output.finished + 1 });
        },
      },
    );
    live.current = { emulator, client };
    setState({});
    emulator.focus();
    client.attach().then(
      (exitCode) => update({ exitCode }),
      (error) => update({ failure: toFailure(error) }),
    );
    return () => {
      mounted.abort();
      client.detach();
      emulator.dispose();
    };
  }, [connection, machine, chat.opened]);

  return {
    screen,
    state,
    press: (key: string) => live.current?.emulator.press(key),
    focus: () => live.current?.emulator.focus(),
    /** The running command with its output so far, or else the last to end. */
    current: async () =>
      state.running !== undefined && state.next ? live.current?.client.command(state.next) : state.latest,
    end: async () => live.current?.client.end(),
  };
}
