/** Those of Chrome, of Chromium's other channels, and of Firefox, Safari and Edge. */
const KNOWN_HOSTS = [
  /^fcm\.googleapis\.com$/,
  /^jmt17\.google\.com$/,
  /^updates\.push\.services\.mozilla\.com$/,
  /^[a-z0-9-]+\.push\.apple\.com$/,
  /^[a-z0-9-]+\.notify\.windows\.com$/,
];

/** A user chooses the endpoint, so without this list they could have the hub post to anything on its network. */
export function isPushService(endpoint: string, listed = process.env.FARHAND_PUSH_ORIGINS ?? ""): boolean {
  const url = URL.parse(endpoint);
  if (!url || url.username || url.password || !/^https?:$/.test(url.protocol)) return false;
  if (url.protocol === "https:" && KNOWN_HOSTS.some((known) => known.test(url.host))) return true;
  return listed.split(/[\s,]+/).some((origin) => URL.parse(origin)?.origin === url.origin);
}
