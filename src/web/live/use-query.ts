import { useCallback, useEffect, useState } from "react";
import { messageOf } from "../../base/errors.ts";
import type { Input, Output, RouteName } from "../../protocol/routes/table.ts";
import { request } from "./api.ts";

export interface Query<T> {
  /** Absent: there is no answer to this input yet. */
  data?: T;
  problem?: string;
  reload(): void;
}

/** What a route answers. A reload keeps the last answer on show, so that a page doesn't blink after each change. */
export function useQuery<Name extends RouteName>(name: Name, input: Input<Name>): Query<Output<Name>> {
  const asked = JSON.stringify(input);
  const [round, setRound] = useState(0);
  const [answer, setAnswer] = useState<{ asked: string; data?: Output<Name>; problem?: string }>();
  useEffect(() => {
    let wanted = true;
    request(name, JSON.parse(asked)).then(
      (data) => wanted && setAnswer({ asked, data }),
      (error) => wanted && setAnswer({ asked, problem: messageOf(error) }),
    );
    return () => {
      wanted = false;
    };
  }, [name, asked, round]);
  const reload = useCallback(() => setRound((last) => last + 1), []);
  return { ...(answer?.asked === asked && answer), reload };
}
