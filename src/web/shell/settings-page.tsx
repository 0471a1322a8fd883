import type { ReactNode } from "react";
import { PageHeader } from "./page-header.tsx";

export function SettingsPage(props: { title: string; tabs?: ReactNode; children: ReactNode }) {
  return (
    <>
      <PageHeader>
        <title>{`${props.title} · Farhand`}</title>
        <h1 className="truncate font-semibold">{props.title}</h1>
      </PageHeader>
      {props.tabs}
      <div className="relative min-h-0 flex-1 overflow-y-auto">
        <div className="mx-auto max-w-5xl space-y-10 p-4 pb-12 md:p-8">{props.children}</div>
      </div>
    </>
  );
}
