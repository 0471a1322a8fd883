import { plainHttpWarning } from "../base/loopback.ts";
import { remark } from "./output/terminal.ts";

export function warnIfPlain(url: URL): void {
  const warning = plainHttpWarning(url);
  if (warning) remark(warning, "yellow");
}
