import { callHub } from "../../src/client/hub-api.ts";
import { CSRF_HEADER, ROUTES } from "../../src/protocol/http.ts";

/** Signs in as a browser does, and gives a function that calls routes with that cookie. */
export async function signIn(hub, body, route = ROUTES.session) {
  const response = await hub.request(route, { as: null, method: "POST", body });
  const answer = await response.json();
  if (!response.ok) throw answer.error;
  const headers = { cookie: response.headers.get("set-cookie").split(";")[0], [CSRF_HEADER]: answer.csrf };
  return (name, input = {}) => callHub(hub.url, name, input, { headers });
}
