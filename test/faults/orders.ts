import { isKind } from "../../src/base/errors.ts";
import { eventually } from "./stage.ts";

/** Each command leaves its own mark in a file, once for every time that it runs. */
export const marking = (mark) => `echo ${mark} >> marks; sleep 0.1`;
export const calling = (tool, input) => JSON.stringify({ tool, input });
export const running = (mark) => calling("execute_command", { command: marking(mark) });

/** As a person would, it tries again until there is an answer. */
export async function persistently(work) {
  const { result, refusal } = await eventually(() =>
    work().then(
      (result) => ({ result }),
      (error) => (isKind(error, "offline", "lost") ? Promise.reject(error) : { refusal: error }),
    ),
  );
  if (refusal) throw refusal;
  return result;
}
