import { hasBody, pathFields, type Route } from "../protocol/routes/route.ts";
import { HTTP_API, type Input, type Output, type RouteName } from "../protocol/routes/table.ts";
import { type HubRequest, requestHub } from "./hub-http.ts";

/** Where a route is called with this input. `hub` ends in a slash. */
export function routeUrl<Name extends RouteName>(hub: string, name: Name, input: Input<Name>): URL {
  const route: Route = HTTP_API[name];
  const fields: Record<string, unknown> = input;
  const url = new URL(
    route.path.replace(/:(\w+)/g, (_mark, field) => encodeURIComponent(String(fields[field]))),
    hub,
  );
  for (const [field, value] of hasBody(route) ? [] : Object.entries(fields)) {
    if (value !== undefined && !pathFields(route).includes(field)) url.searchParams.set(field, String(value));
  }
  return url;
}

/** Calls one of the hub's JSON routes by its name in the table. */
export async function callHub<Name extends RouteName>(
  hub: string,
  name: Name,
  input: Input<Name>,
  options: Pick<HubRequest<unknown>, "headers" | "signal"> = {},
): Promise<Output<Name>> {
  const route: Route = HTTP_API[name];
  const body = hasBody(route) ? input : undefined;
  const request = { ...options, method: route.method, body, answer: route.output };
  return (await requestHub(routeUrl(hub, name, input), request)) as Output<Name>;
}
