import { expect, test } from "vitest";
import { proxyFor } from "./proxy.ts";

const to = (host, port = 443) => ({ secure: true, host, port });

test.each([
  ["example.com", "example.com", true],
  ["example.com", "API.example.com.", true],
  [".example.com", "example.com", true],
  ["*.example.com", "a.example.com", true],
  ["example.com", "notexample.com", false],
  ["a.test, EXAMPLE.com\tb.test", "example.com", true],
  ["example.com:443", "example.com", true],
  ["example.com:8443", "example.com", false],
  ["*", "example.com", true],
  ["10.0.0.0/8", "10.2.3.4", true],
  ["10.0.0.0/8", "11.2.3.4", false],
  ["10.0.0.0/99,10.0.0.0/", "10.2.3.4", false],
  ["3.4", "10.2.3.4", false],
  ["fd00::/8", "fd00::5", true],
  ["[fd00::5]:443", "fd00::5", true],
  [",", "example.com", false],
])("NO_PROXY=%s exempts %s: %s", (NO_PROXY, host, exempt) => {
  expect(proxyFor(to(host), { HTTPS_PROXY: "http://proxy:3128", NO_PROXY }) === undefined).toBe(exempt);
});

test.each(["localhost", "hub.localhost", "127.8.0.1", "::1", "::ffff:7f00:1", "0.0.0.0"])(
  "%s is never proxied",
  (host) => expect(proxyFor(to(host), { HTTPS_PROXY: "http://proxy:3128" })).toBeUndefined(),
);

test("each scheme has its variable, lower case wins, and a proxy with no scheme is plain HTTP", () => {
  const env = { HTTPS_PROXY: "http://upper", https_proxy: " lower:3128 " };
  expect(proxyFor(to("example.com"), env)?.href).toBe("http://lower:3128/");
  expect(proxyFor({ ...to("example.com"), secure: false }, env)).toBeUndefined();
});
