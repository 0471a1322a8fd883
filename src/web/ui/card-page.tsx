import type { ReactNode } from "react";
import { Logo } from "./marks.tsx";

/** A page with one thing to do, outside the app's frame. */
export function CardPage({ title, children }: { title: string; children: ReactNode }) {
  return (
    <main className="flex min-h-dvh bg-panel p-4">
      <title>{title}</title>
      <div className="m-auto w-full max-w-100 space-y-4 rounded-xl border bg-raised p-6 shadow-xs">
        <Logo className="size-9" />
        <h1 className="wrap-anywhere font-semibold text-lg">{title}</h1>
        {children}
      </div>
    </main>
  );
}
