import { FarhandError, messageOf } from "../../base/errors.ts";
import { errorCode } from "../../platform/files.ts";

export function cannotListen(
  { host, port }: { host: string; port: number },
  flag: string,
  cause: unknown,
): FarhandError {
  const why =
    errorCode(cause) === "EADDRINUSE" ? `it is in use. Choose another with ${flag}` : messageOf(cause);
  return new FarhandError("config", `Could not listen on port ${port} of ${host}: ${why}.`, { cause });
}
