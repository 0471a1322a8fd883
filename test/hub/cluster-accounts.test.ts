import { expect, test } from "vitest";
import { DEVICE_CLIENT, DEVICE_GRANT } from "../../src/protocol/routes/sign-in.ts";
import { startCluster } from "../support/cluster.ts";
import { openChat, startMachine } from "../support/fleet.ts";
import { CLIENT, cookieKeeper, signInAt, startProvider } from "../support/identity-provider.ts";
import { startPushService } from "../support/push-service.ts";
import { signIn } from "../support/sign-in.ts";

/** Does the same thing on both hubs at once, five times on each, and gives the answers of those that worked. */
async function race({ hubs }, work) {
  const outcomes = await Promise.allSettled(
    Array.from({ length: 10 }, (_, turn) => work(hubs[turn % 2], turn)),
  );
  expect(outcomes.map(({ reason }) => reason?.kind)).not.toContain("internal");
  return outcomes.filter(({ status }) => status === "fulfilled").map(({ value }) => value);
}

test("of requests that race across hubs, only one gets a key's single use, an id or a name", async (context) => {
  const cluster = await startCluster(context);
  const { key } = await cluster.api("keys.create", { kind: "enrol", single_use: true });
  expect(await race(cluster, (hub) => hub.enrol(key))).toHaveLength(1);

  const id = crypto.randomUUID();
  const claim = (hub, turn) =>
    hub.api("machines.enrol", { id, proof: `${turn}`.repeat(32), hostname: "twin" });
  expect(await race(cluster, claim)).toHaveLength(1);

  const machines = await race(cluster, (hub) => hub.enrol());
  const rename = (hub, turn) => hub.api("machines.update", { machine: machines[turn].id, name: "the-one" });
  expect(await race(cluster, rename)).toHaveLength(1);
  await race(cluster, (hub, turn) =>
    hub.api("machines.update", { machine: id, labels: { [`l${turn}`]: "x" } }),
  );
  expect(Object.keys((await cluster.api("machines.list")).find((row) => row.id === id).labels)).toHaveLength(
    10,
  );

  const { workspace } = await cluster.api("session.get");
  expect(
    await race(cluster, (hub) => hub.api("users.invite", { name: "dev", workspace: workspace.id })),
  ).toHaveLength(1);

  const rival = await cluster.addUser("rival", "--admin");
  const demote = (hub, turn) =>
    hub.api(
      "users.update",
      { user: turn % 2 ? "ops" : "rival", admin: false },
      turn % 2 ? rival : cluster.key,
    );
  await race(cluster, demote);
  expect(await cluster.query("SELECT name FROM users WHERE admin = 1")).toHaveLength(1);
});

test("a device code, a revocation and a push each cross from one hub to the other", async (context) => {
  const service = await startPushService();
  const cluster = await startCluster(context, { env: { FARHAND_PUSH_ORIGINS: service.origin } });
  const [near, far] = cluster.hubs;
  const { device_code, user_code } = await near.api("device.start", { client_id: DEVICE_CLIENT });
  await far.api("device.answer", { code: user_code, approve: true });
  const collect = (hub) =>
    hub.api("device.token", { client_id: DEVICE_CLIENT, grant_type: DEVICE_GRANT, device_code });
  const tokens = await race(cluster, collect);
  expect(tokens).toHaveLength(1);
  const window = await near.connect(tokens[0].access_token);
  await far.api("session.end", {}, tokens[0].access_token);
  await expect
    .poll(() => window.status)
    .toMatchObject({ problem: { message: "This sign-in has been ended." } });

  const browsers = await race(cluster, (hub) => signIn(hub, { key: cluster.key }));
  const signers = await Promise.all(browsers.map(async (api) => (await api("push.get")).key));
  expect(new Set(signers).size).toBe(1);
  const phone = service.newBrowser();
  await browsers[1]("push.subscribe", phone.subscription);
  const chat = await openChat(await far.connect(), await startMachine(near, "alpha"));
  await chat.send("!true");
  await phone.has(1);
  expect(phone.notes).toMatchObject([{ title: "The agent has finished", signer: signers[0] }]);
});

test("single sign-on that one hub begins, another finishes", async (context) => {
  const site = "http://farhand.test/";
  const cluster = await startCluster(context, { args: ["--public-url", site] });
  const [near, far] = cluster.hubs;
  const issuer = await startProvider((await near.api("sso.get")).redirect_uri);
  const { workspace } = await near.api("session.get");
  await near.api("sso.set", {
    ...CLIENT,
    label: "ID",
    issuer,
    domains: ["example.com"],
    workspace: workspace.id,
  });

  const visit = cookieKeeper();
  const url = await signInAt(visit, `${far.url}api/v1/sso/start`, "qa@example.com", site);
  expect((await visit(url.replace(site, near.url))).headers.get("location")).toBe(site);
  expect(await (await visit(`${far.url}api/v1/session`)).json()).toMatchObject({
    user: { name: "qa@example.com" },
  });
});
