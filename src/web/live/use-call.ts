import { useEffect, useState } from "react";
import { type Failure, toFailure } from "../../base/errors.ts";
import type { Method, Params, Result } from "../../protocol/methods.ts";
import { useServices } from "./context.tsx";

export interface Answered<T> {
  /** The latest answer, which stays while the next is on its way. */
  value?: T;
  failure?: Failure;
  /** False while `value` is the answer to earlier parameters. */
  current: boolean;
}

/** Calls a method, and again whenever its parameters or `version` change. With no parameters it calls nothing. */
export function useCall<M extends Method>(
  method: M,
  params: Params<M> | undefined,
  version?: unknown,
): Answered<Result<M>> {
  const { connection } = useServices().hub;
  const asked = JSON.stringify(params);
  const [state, setState] = useState<{ asked?: string; value?: Result<M>; failure?: Failure }>({});
  useEffect(() => {
    if (asked === undefined) return;
    let wanted = true;
    connection.call(method, JSON.parse(asked)).then(
      (value) => wanted && setState({ asked, value }),
      (error) => wanted && setState({ asked, failure: toFailure(error) }),
    );
    return () => {
      wanted = false;
    };
  }, [connection, method, asked, version]);
  return { value: state.value, failure: state.failure, current: state.asked === asked };
}
