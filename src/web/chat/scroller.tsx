import { type ReactNode, useEffect, useRef } from "react";
import { flushSync } from "react-dom";
import { useAction } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";

const NEAR_END_PX = 32;

/** Follows its content as it grows, until the person scrolls up. A new `jumpOn` goes back to the end. */
export function Scroller({ jumpOn, children }: { jumpOn?: string; children: ReactNode }) {
  const frame = useRef<HTMLDivElement>(null);
  const position = useRef({ following: true, top: 0 });

  useEffect(() => {
    const box = frame.current;
    if (!box?.firstElementChild) return;
    const observer = new ResizeObserver(
      () => position.current.following && box.scrollTo({ top: box.scrollHeight }),
    );
    observer.observe(box);
    observer.observe(box.firstElementChild);
    // Something inside has scrolled to a place of its own, such as a search's hit.
    const stay = () => Object.assign(position.current, { following: false });
    box.addEventListener("stay", stay);
    return () => {
      observer.disconnect();
      box.removeEventListener("stay", stay);
    };
  }, []);

  useEffect(() => {
    if (jumpOn) frame.current?.scrollTo({ top: frame.current.scrollHeight });
  }, [jumpOn]);

  return (
    <div
      ref={frame}
      data-scroller
      className="min-h-0 flex-1 overflow-y-auto"
      onScroll={({ currentTarget: { scrollTop: top, scrollHeight, clientHeight } }) => {
        const nearEnd = scrollHeight - top - clientHeight < NEAR_END_PX;
        // Content can grow between a scroll and its event, so only a move upward counts as leaving.
        position.current = {
          top,
          following: nearEnd || (position.current.following && top >= position.current.top),
        };
      }}
    >
      <div className="mx-auto flex min-h-full max-w-3xl flex-col gap-3 px-3 py-5 md:px-6">{children}</div>
    </div>
  );
}

/**
 * A button above a long chat, which draws earlier items when it scrolls into view, without moving what is in view.
 * `find` loads them, and gives the function that draws them.
 */
export function ShowEarlier({ find }: { find(): Promise<() => void> }) {
  const button = useRef<HTMLButtonElement>(null);
  const { mutate, isPending, error, submittedAt } = useAction({ skipRefresh: true });
  async function showMore() {
    const show = await find();
    const frame = button.current?.closest("[data-scroller]");
    const anchor = button.current?.nextElementSibling;
    const top = anchor?.getBoundingClientRect().top ?? 0;
    flushSync(show);
    frame?.scrollBy(0, (anchor?.getBoundingClientRect().top ?? 0) - top);
  }
  // An observer reports only changes, and the button may still be in view after a page. So each page gets a new one.
  const lastPage = isPending || error ? undefined : submittedAt;
  useEffect(() => {
    if (lastPage === undefined || !button.current) return;
    const observer = new IntersectionObserver(
      (seen) => seen.at(-1)?.isIntersecting && button.current?.click(),
    );
    observer.observe(button.current);
    return () => observer.disconnect();
  }, [lastPage]);
  return (
    <Button
      ref={button}
      look="quiet"
      className="self-center"
      title={error?.message}
      disabled={isPending}
      onClick={() => mutate(showMore)}
    >
      {error ? "Earlier messages did not load. Try again" : "Show earlier messages"}
    </Button>
  );
}
