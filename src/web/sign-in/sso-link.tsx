import { urlOf } from "../live/api.ts";
import { useQuery } from "../live/use-query.ts";

/** Nothing, on a hub without single sign-on. The provider sends the browser back to this page. */
export function SsoLink() {
  const provider = useQuery("session.options", {}).data?.sso;
  if (!provider) return null;
  const next = location.pathname.slice(new URL(document.baseURI).pathname.length) + location.search;
  return (
    <>
      <a
        href={urlOf("sso.start", { next })}
        className="flex min-h-9 items-center justify-center rounded-md border px-3 text-center font-medium text-[13px] hover:bg-wash"
      >
        Continue with {provider}
      </a>
      <p className="flex items-center gap-3 text-muted text-xs before:flex-1 before:border-line before:border-t after:flex-1 after:border-line after:border-t">
        or
      </p>
    </>
  );
}
