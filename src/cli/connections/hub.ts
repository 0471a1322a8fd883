import type { Connection } from "../../client/connection.ts";
import { connectToHub, type HubAccess, hubAccess } from "../../client/node/hub-access.ts";
import type { Input, Output, RouteName } from "../../protocol/routes/table.ts";
import { warnIfPlain } from "../process/output.ts";

export interface ClientOptions {
  /** From `--key` or `FARHAND_API_KEY`. */
  key?: string;
  json?: boolean;
}

export async function openHub(options: ClientOptions): Promise<Connection> {
  const access = hubAccess(options);
  // For a saved login, "farhand login" has given this warning already.
  if (access && options.key) warnIfPlain(new URL(access.hub));
  return connectToHub(access);
}

export async function withHub<T>(
  options: ClientOptions,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  const connection = await openHub(options);
  try {
    return await work(connection);
  } finally {
    connection.close();
  }
}

/** Calls one of the hub's HTTP routes with a key. The route table is large, so it is loaded only now. */
export async function callHubWithKey<Name extends RouteName>(
  { hub, key }: HubAccess,
  name: Name,
  input: Input<Name>,
  signal: AbortSignal,
): Promise<Output<Name>> {
  const { callHub } = await import("../../client/hub-api.ts");
  return callHub(hub, name, input, { headers: { authorization: `Bearer ${key}` }, signal });
}

/** A connection that is opened when it is first needed, and afresh if that failed or it has since been refused. */
export class LazyConnection {
  private opening?: Promise<Connection>;

  constructor(private readonly open: () => Promise<Connection>) {}

  get(): Promise<Connection> {
    if (this.opening) return this.opening;
    const forget = () => {
      this.opening = undefined;
    };
    this.opening = this.open();
    this.opening.then((connection) => {
      // A refused connection is worth opening again, since there may have been a new `farhand login`.
      connection.onStatus(
        (status) => status.state === "closed" && status.problem.kind === "auth" && forget(),
      );
    }, forget);
    return this.opening;
  }

  close(): void {
    // If it failed to open, whoever needed it has been told.
    this.opening?.then(
      (connection) => connection.close(),
      () => undefined,
    );
  }
}
