import { readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import tls from "node:tls";

const FILE_VARIABLES = ["CURL_CA_BUNDLE", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"];
/** The variables that name more certificate authorities. */
export const AUTHORITY_VARIABLES = [...FILE_VARIABLES, "SSL_CERT_DIR"];

/** Where Debian, Red Hat, SUSE, and Alpine or macOS keep the system's bundle. */
const SYSTEM_FILES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];
const SYSTEM_FOLDER = "/etc/ssl/certs";

/** In a folder, OpenSSL trusts only the names that `openssl rehash` gives. */
const HASHED_NAME = /^[0-9a-f]{8}\.\d+$/;
const CERTIFICATE = /-----BEGIN (TRUSTED )?CERTIFICATE-----[^-]+-----END (TRUSTED )?CERTIFICATE-----/g;

let trusted: tls.SecureContext | undefined;

/** Trusts what curl does here, and what Node does. It is made at the first use, since that parses every certificate. */
export function trustedAuthorities(): tls.SecureContext {
  if (trusted) return trusted;
  // As in curl, an intermediate authority in the store needs no root above it.
  trusted = tls.createSecureContext({ allowPartialTrustChain: true });
  // The `ca` option would replace Node's own list, and parsing that again takes twice as long.
  for (const pem of extraCertificates()) trusted.context.addCACert(pem);
  return trusted;
}

/** Has the next connection read the store again, so that a daemon need not restart for a new authority. */
export function forgetAuthorities(): void {
  trusted = undefined;
}

/** What to do about a certificate that no trusted authority signed. */
export function trustAdvice(): string {
  const unusable = FILE_VARIABLES.find((name) => {
    const file = process.env[name];
    return file && certificatesIn(file).length === 0;
  });
  return unusable
    ? `${unusable} names ${process.env[unusable]}, which can't be read as PEM certificates`
    : "To trust a private authority, add it to this machine's trust store, or name its file in NODE_EXTRA_CA_CERTS";
}

function extraCertificates(): Iterable<string> {
  const folders = [SYSTEM_FOLDER, ...(process.env.SSL_CERT_DIR?.split(delimiter) ?? [])];
  const files = new Set([
    ...SYSTEM_FILES,
    ...FILE_VARIABLES.flatMap((name) => process.env[name] || []),
    ...folders.flatMap(hashedFiles),
  ]);
  // Most are in several places, with lines of different lengths.
  const bare = (pem: string) => pem.replace(/\s/g, "");
  const found = new Map(
    [...keychain(), ...[...files].flatMap(certificatesIn)].map((pem) => [bare(pem), pem]),
  );
  for (const pem of tls.rootCertificates) found.delete(bare(pem));
  return found.values();
}

/** Node reads the macOS keychain from 22.15 on. */
function keychain(): string[] {
  const { getCACertificates } = tls as { getCACertificates?(store: "system"): string[] };
  return process.platform === "darwin" ? (getCACertificates?.("system") ?? []) : [];
}

function certificatesIn(file: string): string[] {
  return orNone(() => readFileSync(file, "utf8").match(CERTIFICATE) ?? []);
}

function hashedFiles(folder: string): string[] {
  return orNone(() => readdirSync(folder))
    .filter((name) => HASHED_NAME.test(name))
    .map((name) => join(folder, name));
}

/** No system has all of these places, and one that is missing must not stop a connection that the others allow. */
function orNone(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}
