import { spawn } from "@lydell/node-pty";
import xterm from "@xterm/headless";
import { expect, onTestFinished } from "vitest";

export const KEYS = {
  ctrlD: "\x04",
  enter: "\r",
  escape: "\x1b",
  tab: "\t",
  shiftTab: "\x1b[Z",
  up: "\x1b[A",
  down: "\x1b[B",
  altUp: "\x1b[1;3A",
  ctrlC: "\x03",
  ctrlJ: "\n",
  ctrlO: "\x0f",
};

/** Runs a command on a real PTY, and reads what a terminal would show. */
export function openTerminal(host, args, { cols = 100, rows = 40, cwd = host.work, env = {} } = {}) {
  const [program, ...start] = host.farhand;
  const screen = new xterm.Terminal({ cols, rows, scrollback: 5_000, allowProposedApi: true });
  const pty = spawn(program, [...start, ...args], {
    cols,
    rows,
    cwd,
    env: { ...host.environment, TERM: "xterm-256color", ...env },
  });
  let raw = "";
  pty.onData((data) => {
    raw += data;
    screen.write(data);
  });
  const exited = new Promise((resolve) => pty.onExit(({ exitCode }) => resolve(exitCode)));
  onTestFinished(() => {
    pty.kill("SIGKILL");
    return exited;
  });

  function text() {
    const { active } = screen.buffer;
    return Array.from({ length: active.length }, (_, row) =>
      active.getLine(row).translateToString(true).trimEnd(),
    )
      .join("\n")
      .trimEnd();
  }
  const terminal = {
    pid: pty.pid,
    exited,
    text,
    raw: () => raw,
    type: (keys) => pty.write(keys),
    paste: (pasted) => pty.write(`\x1b[200~${pasted}\x1b[201~`),
    say: (line) => pty.write(line + KEYS.enter),
    shows: (pattern) => expect.poll(text, { interval: 20 }).toMatch(pattern),
    loses: (pattern) => expect.poll(text, { interval: 20 }).not.toMatch(pattern),
    resize(columns) {
      screen.resize(columns, rows);
      pty.resize(columns, rows);
    },
    /** A card marks an answer once it is listening. */
    async choose(label) {
      await terminal.shows(new RegExp(`\\d\\. ${label}`));
      await terminal.shows(/^› \d\. /m);
      pty.write(new RegExp(`(\\d)\\. ${label}`).exec(text())[1]);
    },
  };
  return terminal;
}
