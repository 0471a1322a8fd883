import { callHub } from "../../src/client/hub-api.ts";
import { CSRF_HEADER, ROUTES } from "../../src/protocol/http.ts";
import { DEVICE_CLIENT, DEVICE_GRANT } from "../../src/protocol/routes/sign-in.ts";

/** Signs in as a browser does, and gives a function that calls routes with that cookie. */
export async function signIn(hub, body, route = ROUTES.session) {
  const response = await hub.request(route, { as: null, method: "POST", body });
  const answer = await response.json();
  if (!response.ok) throw answer.error;
  const headers = { cookie: response.headers.get("set-cookie").split(";")[0], [CSRF_HEADER]: answer.csrf };
  const call = (name, input = {}) => callHub(hub.url, name, input, { headers });
  return Object.assign(call, { secret: headers.cookie.split("=")[1] });
}

export const PASSWORD = "correct horse battery";

export const tokenIn = (link) => link.split("=").at(-1);

/** Invites someone, who accepts with `PASSWORD`. */
export async function invite(hub, name, more = {}) {
  const { workspace } = await hub.api("session.get");
  const { link } = await hub.api("users.invite", { name, workspace: workspace.id, ...more });
  const accept = () => signIn(hub, { token: tokenIn(link), password: PASSWORD }, "api/v1/invitation");
  return { browser: await accept(), accept };
}

/** The key that a device gets when the hub's admin approves it. */
export async function deviceLogin(hub) {
  const { device_code, user_code } = await hub.api("device.start", { client_id: DEVICE_CLIENT });
  await hub.api("device.answer", { code: user_code, approve: true });
  const asked = { client_id: DEVICE_CLIENT, grant_type: DEVICE_GRANT, device_code };
  return (await hub.api("device.token", asked)).access_token;
}
