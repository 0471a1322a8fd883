export function isLoopback(host: string): boolean {
  return /^(localhost|.+\.localhost|127(\.\d+){3}|\[?::1\]?)$/.test(host);
}

/** What to say before a credential goes to this URL, if anything. */
export function plainHttpWarning({ protocol, hostname, origin }: URL): string | undefined {
  if (protocol !== "http:" || isLoopback(hostname)) return undefined;
  return `${origin} is plain HTTP: anyone on the way can read your keys and chats.`;
}
