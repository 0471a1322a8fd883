// The command line's parser loads this file at start-up, so it imports nothing.

export const EXPECTED_HTTP_URL = "Expected a URL that starts with http:// or https://.";

/** Undefined: it is no HTTP or HTTPS URL, or it has a user name or a password in it. */
export function parseHttpUrl(text: string): URL | undefined {
  const url = URL.parse(text.trim());
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? url : undefined;
}

/** A hub's URL ends in a slash, so that routes resolve under its path. */
export function asHubUrl({ origin, pathname }: URL): URL {
  return new URL(origin + pathname.replace(/\/*$/, "/"));
}
