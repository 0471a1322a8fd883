import { expect, test } from "vitest";
import { SsoSettings } from "../../protocol/routes/admin.ts";
import { checkMayJoin, Identity, trustedAddress, withProfile } from "./sso-provider.ts";

const email = "qa@example.com";
const settings = (issuer, more = {}) =>
  SsoSettings.parse({
    label: "ID",
    issuer,
    client_id: "hub",
    workspace: "w",
    domains: ["example.com"],
    ...more,
  });
const refusal = (reason) => expect.objectContaining({ reason });

test("joining by domain through Google takes an account that the domain's Workspace manages", () => {
  const iss = "https://accounts.google.com";
  const join = (hd) => () =>
    checkMayJoin(Identity.parse({ iss, sub: "1", hd }), email, settings(iss, { trust_addresses: true }));
  expect(join("Example.com")).not.toThrow();
  expect(join(undefined)).toThrow(refusal("unmanaged"));
  expect(join("example.net")).toThrow(refusal("unmanaged"));
});

test("trust in Entra ID's shared issuer does not extend to every tenant", () => {
  const [shared, tenant] = ["common", "a-tenant"].map(
    (name) => `https://login.microsoftonline.com/${name}/v2.0`,
  );
  const identity = Identity.parse({ iss: tenant, sub: "1", email });
  expect(trustedAddress(identity, settings(tenant, { trust_addresses: true }))).toBe(email);
  expect(() => trustedAddress(identity, settings(shared, { trust_addresses: true }))).toThrow(
    refusal("unconfirmed"),
  );
});

test("userinfo vouches only for the address that it gives", () => {
  const token = Identity.parse({ iss: "https://id.example.com", sub: "1", email });
  const merged = withProfile(token, { sub: "1", email_verified: true });
  expect(() => trustedAddress(merged, settings(token.iss))).toThrow(refusal("unconfirmed"));
});
