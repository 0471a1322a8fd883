import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { onTestFinished } from "vitest";

export const CLIENT = { client_id: "hub", client_secret: "a secret: with + signs & 100%" };

const usualClaims = (email) => ({ email, email_verified: !email.startsWith("unverified") });

/**
 * A real provider, on another site than the hub's. It signs in whichever account is typed, and gives its own address.
 * `claims(account, use)` says what its ID token and its userinfo hold. Without that, only userinfo has the address.
 */
export async function startProvider(redirectUri, habits = {}) {
  const { client = CLIENT, claims = usualClaims, literalBasic, refusesBasic } = habits;
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const address = `http://localhost:${server.address().port}`;
  const { issuer = address } = habits;
  const provider = new Provider(issuer, {
    clients: [{ ...client, redirect_uris: [redirectUri] }],
    ttl: { Interaction: 600, Grant: 600, Session: 600, AccessToken: 600, IdToken: 600 },
    claims: { email: ["email", "email_verified", "xms_edov"] },
    conformIdTokenClaims: !habits.claims,
    // Its own pages load a font from the internet.
    features: { devInteractions: { enabled: false } },
    findAccount: (_context, sub) => ({
      accountId: sub,
      claims: (use) => ({ sub, ...claims(sub, use) }),
    }),
  });
  const serve = provider.callback();
  server.on("request", async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, issuer);
    const { authorization = "" } = request.headers;
    const literal = `Basic ${btoa(`${client.client_id}:${client.client_secret}`)}`;
    const refused = literalBasic ? authorization !== literal : refusesBasic && authorization;
    if (pathname === "/token" && refused)
      return response
        .writeHead(401, { "content-type": "application/json" })
        .end('{"error":"invalid_client"}');
    if (!pathname.startsWith("/interaction/")) return serve(request, response);
    const accountId = searchParams.get("as");
    if (!accountId)
      return response
        .setHeader("content-type", "text/html")
        .end('<form><input name="as" aria-label="Address"></form>');
    const grant = new provider.Grant({ accountId, clientId: client.client_id });
    grant.addOIDCScope("openid email");
    await provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  });
  return address;
}

/** Gives a `fetch` that keeps cookies, as a browser does, and follows no redirect. */
export function cookieKeeper() {
  const jar = new Map();
  return async (url) => {
    const response = await fetch(url, {
      redirect: "manual",
      headers: { cookie: [...jar.values()].join("; ") },
    });
    for (const cookie of response.headers.getSetCookie()) jar.set(cookie.split("=")[0], cookie.split(";")[0]);
    return response;
  };
}

/** Goes from a hub's `start` URL through the provider, and gives the URL under `back` that it is sent to. */
export async function signInAt(visit, start, account, back) {
  let url = start;
  while (!url.startsWith(back)) {
    const answer = await visit(url.includes("/interaction/") ? `${url}?as=${account}` : url);
    url = new URL(answer.headers.get("location"), url).href;
  }
  return url;
}
