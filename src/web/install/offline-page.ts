const RETRY_SECONDS = 10;

/** Made on the spot, so that the service worker needs no cache at all. */
export function offlinePage(): Response {
  const nonce = crypto.randomUUID();
  const page = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Farhand</title>
<style nonce="${nonce}">
  :root { color-scheme: light dark; background: light-dark(#fff, #121316); color: light-dark(#1a1c21, #e7e8ec) }
  body { display: grid; place-items: center; height: 100dvh; margin: 0; font: 14px/1.6 system-ui, sans-serif }
  main { max-width: 24rem; padding: 1.5rem; text-align: center }
  h1 { margin: 0; font-size: 16px; font-weight: 600 }
  p { margin: 0.5rem 0 1rem; color: light-dark(#62666f, #979ba6) }
  a { padding: 7px 12px; border: 1px solid light-dark(#e2e3e8, #2b2d33); border-radius: 6px; color: inherit; font-size: 13px; font-weight: 500; text-decoration: none }
</style>
<main>
  <h1>The hub is out of reach</h1>
  <p>Work on your machines goes on. This page tries again by itself.</p>
  <a href="">Try now</a>
</main>`;
  return new Response(page, {
    status: 503,
    headers: {
      "content-type": "text/html; charset=utf-8",
      "content-security-policy": `default-src 'none'; style-src 'nonce-${nonce}'; frame-ancestors 'none'`,
      refresh: String(RETRY_SECONDS),
    },
  });
}
