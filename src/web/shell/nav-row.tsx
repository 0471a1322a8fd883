import { type ReactNode, use } from "react";
import { Link, useLocation } from "wouter";
import { ShowOverlay } from "./overlays.ts";

export const ROW =
  "flex h-9 min-w-0 items-center gap-2 rounded-md px-2 text-[13px] -outline-offset-2 hover:bg-wash md:h-8";

/** A link in the sidebar. With `deep`, it is also current on the pages under it. */
export function NavRow(props: { href: string; deep?: boolean; className?: string; children: ReactNode }) {
  const { href, deep, className = "", children } = props;
  const [location] = useLocation();
  const show = use(ShowOverlay);
  const here = location === href || (deep && location.startsWith(`${href}/`));
  return (
    <Link
      href={href}
      onClick={() => show(undefined)}
      aria-current={here ? "page" : undefined}
      className={`${ROW} aria-[current]:bg-wash aria-[current]:font-medium ${className}`}
    >
      {children}
    </Link>
  );
}
