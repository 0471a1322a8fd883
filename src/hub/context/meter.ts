/** `window` is what the metrics and the log call a client's socket. */
export type SocketKind = "link" | "window";

/** What a hub counts. No label is an id or a name, so the series stay few and give nothing away. */
export interface Meter {
  socket(kind: SocketKind, change: 1 | -1): void;
  /** `route` is the pattern, never the URL. */
  request(route: string, status: number, seconds: number): void;
  /** `outcome` is "ok" or the kind of the error. */
  call(method: string, outcome: string): void;
  events(count: number): void;
  modelCall(outcome: "ok" | "failed" | "stopped"): void;
  refusal(limit: string): void;
}
