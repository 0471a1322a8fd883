import { useCallback, useState } from "react";
import { messageOf } from "../../base/errors.ts";

/** The state of something that a person asked for: whether it is under way, and why it failed. */
export function useAction() {
  const [state, setState] = useState<{ busy: boolean; problem?: string }>({ busy: false });
  const run = useCallback(async (work: () => Promise<unknown>) => {
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, problem: messageOf(error) });
    }
  }, []);
  return { ...state, run, dismiss: () => setState({ busy: false }) };
}
