import type { ReactNode } from "react";
import type { Query } from "../live/use-query.ts";
import { Button } from "./button.tsx";
import { Spinner } from "./marks.tsx";
import { Notice } from "./notice.tsx";

export function Loaded<T>({ query, children }: { query: Query<T>; children(data: T): ReactNode }) {
  if (query.data !== undefined) return children(query.data);
  if (query.problem === undefined) return <Loading />;
  return (
    <Notice tone="error" action={<Button onClick={query.reload}>Try again</Button>}>
      {query.problem}
    </Notice>
  );
}

export function Loading() {
  return (
    <div className="flex h-28 items-center justify-center">
      <Spinner label="Loading" />
    </div>
  );
}
