import type { Input, RouteName } from "../../protocol/routes/table.ts";
import { request } from "./api.ts";
import { useServices } from "./context.tsx";

/** Calls a route that changes something, and then has the account and these queries loaded again. */
export function useChange(...stale: { reload(): void }[]) {
  const { hub } = useServices();
  return async <Name extends RouteName>(name: Name, input: Input<Name>) => {
    const answer = await request(name, input, hub.view.get().account);
    hub.refresh();
    for (const query of stale) query.reload();
    return answer;
  };
}
