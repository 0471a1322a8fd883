import type { Connection, ConnectionStatus } from "../client/connection.ts";

/** A connection that is opened when it is first needed, and afresh if that failed or it has since been refused. */
export class LazyConnection {
  private opening?: Promise<Connection>;

  constructor(private readonly open: () => Promise<Connection>) {}

  get(): Promise<Connection> {
    this.opening ??= this.start();
    return this.opening;
  }

  close(): void {
    // If it failed to open, whoever needed it has been told.
    this.opening?.then(
      (connection) => connection.close(),
      () => undefined,
    );
  }

  private start(): Promise<Connection> {
    const forget = () => {
      this.opening = undefined;
    };
    const opening = this.open();
    opening.then((connection) => connection.onStatus((status) => isRefusal(status) && forget()), forget);
    return opening;
  }
}

/** After a new `farhand login`, another attempt may be let in. */
function isRefusal(status: ConnectionStatus): boolean {
  return status.state === "closed" && status.problem.kind === "auth";
}
