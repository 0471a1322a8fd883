import { CloudOff } from "lucide-react";
import { useHub } from "../data/hub.tsx";
import { useLists } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { Moment } from "../ui/time.tsx";

/** Says that the hub is out of reach, whatever the page. It lies below the page, so that its coming moves no card in a list. */
export function ConnectionBar() {
  const { connection, status, lostSince } = useHub();
  const { lists, stale, problem } = useLists();
  if (!stale) return null;
  return (
    <div
      role="status"
      aria-label="Connection"
      className="flex shrink-0 items-center gap-2.5 border-warn/40 border-t bg-warn/12 px-4 py-2 text-[13px]"
    >
      <CloudOff className="size-4 shrink-0 text-warn" />
      <p className="wrap-anywhere flex-1">
        {status.state === "closed" ? (
          `${status.problem.message} Reload the page.`
        ) : lostSince === undefined ? (
          problem?.message
        ) : (
          <>
            <b className="font-medium">Reconnecting to the hub.</b>{" "}
            {lists ? (
              <>
                This page is from <Moment time={lostSince} />. Work on the machines goes on.
              </>
            ) : (
              status.state === "connecting" && status.problem?.message
            )}
          </>
        )}
      </p>
      {status.state === "connecting" && <Button onClick={() => connection.redialNow()}>Try now</Button>}
    </div>
  );
}
