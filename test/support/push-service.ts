import { createDecipheriv, createECDH, createPublicKey, hkdfSync, randomBytes, verify } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";

/** A push service on loopback, with the browsers behind it. It checks and decrypts without the hub's library. */
export async function startPushService(publicOrigin = undefined) {
  const browsers = new Map();
  const strays = [];
  const server = createServer(async (request, response) => {
    const browser = browsers.get(request.url);
    if (browser) browser.take(request.headers, await buffer(request));
    else strays.push(request.url);
    response.writeHead(browser?.statuses.shift() ?? 201, { location: "/redirected" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
    expect(strays).toEqual([]);
  });
  const address = `http://127.0.0.1:${server.address().port}`;
  const origin = publicOrigin ?? address;

  /** `statuses` are the answers to its first pushes. */
  function newBrowser(...statuses) {
    const [pair, auth, path] = [createECDH("prime256v1"), randomBytes(16), `/${crypto.randomUUID()}`];
    const keys = { p256dh: pair.generateKeys("base64url"), auth: auth.toString("base64url") };
    const notes = [];
    const take = ({ authorization }, body) =>
      notes.push({ ...decrypt(body, pair, auth), signer: signerOf(authorization, origin) });
    browsers.set(path, { statuses, take });
    const has = (count) => expect.poll(() => notes.length).toBe(count);
    return { subscription: { endpoint: origin + path, keys }, notes, has };
  }
  return { origin, address, newBrowser };
}

/** RFC 8291. */
function decrypt(body, pair, auth) {
  const [salt, sender, sealed] = [body.subarray(0, 16), body.subarray(21, 86), body.subarray(86)];
  const derive = (secret, salt, info, bytes) => Buffer.from(hkdfSync("sha256", secret, salt, info, bytes));
  const info = Buffer.concat([Buffer.from("WebPush: info\0"), pair.getPublicKey(), sender]);
  const secret = derive(pair.computeSecret(sender), auth, info, 32);
  const decipher = createDecipheriv(
    "aes-128-gcm",
    derive(secret, salt, "Content-Encoding: aes128gcm\0", 16),
    derive(secret, salt, "Content-Encoding: nonce\0", 12),
  ).setAuthTag(sealed.subarray(-16));
  const padded = Buffer.concat([decipher.update(sealed.subarray(0, -16)), decipher.final()]);
  return JSON.parse(padded.subarray(0, padded.lastIndexOf(2)).toString());
}

/** RFC 8292. Gives the key that signed. */
function signerOf(authorization, origin) {
  const [, head, claims, signature, signer] = /^vapid t=(.+)\.(.+)\.(.+), k=(.+)$/.exec(authorization);
  const bytes = (text) => Buffer.from(text, "base64url");
  const [x, y] = [1, 33].map((from) => bytes(signer).toString("base64url", from, from + 32));
  const key = createPublicKey({ format: "jwk", key: { kty: "EC", crv: "P-256", x, y } });
  const signed = Buffer.from(`${head}.${claims}`);
  expect(verify("sha256", signed, { key, dsaEncoding: "ieee-p1363" }, bytes(signature))).toBe(true);
  expect(JSON.parse(bytes(claims).toString()).aud).toBe(origin);
  return signer;
}
