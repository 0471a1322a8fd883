export interface Log {
  info(message: string): void;
  warn(message: string): void;
  /** For a fault in Farhand itself, so the stack is kept. */
  error(message: string, cause: unknown): void;
}

/** One line an event, on stderr. */
export function createLog(source: string): Log {
  const write = (level: string, message: string) => {
    // Names and errors from other machines must not forge a line or steer a terminal.
    const line = message.replace(/\p{Cc}+/gu, " ");
    process.stderr.write(`${new Date().toISOString()} ${level} ${source}: ${line}\n`);
  };
  return {
    info: (message) => write("info ", message),
    warn: (message) => write("warn ", message),
    error: (message, cause) => write("error", `${message}: ${cause instanceof Error ? cause.stack : cause}`),
  };
}
