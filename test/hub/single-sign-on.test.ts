import { expect, test } from "vitest";
import { SSO_FAILURE_FRAGMENT } from "../../src/protocol/http.ts";
import { startHub } from "../support/fleet.ts";
import { CLIENT, cookieKeeper, signInAt, startProvider } from "../support/identity-provider.ts";

/** A hub whose provider has these habits. `arrive` gives the name of the refusal, or "in". */
async function hubWith(habits, settings = {}) {
  const hub = await startHub();
  const [{ redirect_uri }, { workspace }] = await Promise.all([hub.api("sso.get"), hub.api("session.get")]);
  const issuer = await startProvider(redirect_uri, habits);
  const usual = { ...CLIENT, ...habits.client, label: "ID", issuer, domains: ["example.com"] };
  const configure = (more) => hub.api("sso.set", { ...usual, workspace: workspace.id, ...more });
  await configure(settings);
  async function arrive(account) {
    const visit = cookieKeeper();
    const back = await signInAt(visit, `${hub.url}api/v1/sso/start`, account, redirect_uri);
    const { hash } = new URL((await visit(back)).headers.get("location"));
    const signedIn = (await visit(`${hub.url}api/v1/session`)).ok;
    return signedIn ? "in" : hash.replace(SSO_FAILURE_FRAGMENT, "");
  }
  return { hub, arrive, configure };
}

test("a provider that does not decode Basic credentials, as Google does not, accepts the hub's", async () => {
  const client = { client_id: "123-abc.apps.example.com", client_secret: "MADEUP-a_b-c" };
  const { arrive } = await hubWith({ client, literalBasic: true });
  expect(await arrive("qa@example.com")).toBe("in");
});

test("a client that must send its secret in the body does so, and a wrong secret is called that", async () => {
  const { hub, arrive, configure } = await hubWith({ refusesBasic: true });
  expect(await arrive("qa@example.com")).toBe("in");
  await configure({ client_secret: "mistyped" });
  expect(await arrive("qa@example.com")).toBe("client");
  await hub.running.prints("refused the client's ID or secret");
});

test("email_verified is taken from userinfo when the token has only the address, as Okta's does", async () => {
  const claims = (email, use) => ({
    email,
    ...(use === "userinfo" && { email_verified: email.startsWith("qa") }),
  });
  const { arrive } = await hubWith({ claims });
  expect([await arrive("qa@example.com"), await arrive("new@example.com")]).toEqual(["in", "unverified"]);
});

test("Entra ID's xms_edov stands for email_verified, and the lack of both is named", async () => {
  const edov = { "qa@example.com": true, "text@example.com": "1", "guest@example.com": false };
  const claims = (email, use) => ({ email, xms_edov: use === "id_token" ? edov[email] : undefined });
  const { hub, arrive } = await hubWith({ claims });
  const outcomes = await Promise.all([...Object.keys(edov), "bare@example.com"].map(arrive));
  expect(outcomes).toEqual(["in", "in", "unverified", "unconfirmed"]);
  await hub.running.prints(/bare@example.com.* neither email_verified nor xms_edov/);
});

test("an issuer that calls every address unverified, as Authentik does, works once an admin trusts it", async () => {
  const { hub, arrive, configure } = await hubWith({ claims: (email) => ({ email, email_verified: false }) });
  expect(await arrive("qa@example.com")).toBe("unverified");
  await hub.running.prints(/qa@example.com.* email_verified: false/);
  await configure({ trust_addresses: true });
  expect([await arrive("qa@example.com"), await arrive("qa@example.net")]).toEqual(["in", "unknown"]);
});

test("an account with no address, and one with another's address, are each told so", async () => {
  const claims = (sub) => (sub === "nameless" ? {} : { email: "qa@example.com", email_verified: true });
  const { arrive } = await hubWith({ claims });
  expect([await arrive("nameless"), await arrive("first"), await arrive("second")]).toEqual([
    "no_address",
    "in",
    "taken",
  ]);
});

test("the workspace that people join can't be deleted, and one setting changes by itself", async () => {
  const { hub, arrive } = await hubWith({});
  const [{ workspace }, lab] = [
    await hub.api("session.get"),
    await hub.api("workspaces.create", { name: "lab" }),
  ];
  await hub.api("sso.update", { workspace: lab.id });
  await expect(hub.api("workspaces.delete", { workspace: lab.id })).rejects.toThrow(/single sign-on/i);
  await hub.api("sso.update", { workspace: workspace.id });
  await hub.api("workspaces.delete", { workspace: lab.id });
  expect(await arrive("qa@example.com")).toBe("in");
});
