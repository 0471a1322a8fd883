import { useEffect, useRef } from "react";
import { flushSync } from "react-dom";
import { Button } from "../ui/button.tsx";
import { useAction } from "../ui/use-action.ts";

/**
 * Stands above the items that are drawn, and shows more when it comes into view, without moving what is in view.
 * `find` gives the function that shows them.
 */
export function Earlier({ find }: { find(): Promise<() => void> }) {
  const button = useRef<HTMLButtonElement>(null);
  const { busy, problem, run } = useAction();
  async function more() {
    const show = await find();
    const frame = button.current?.closest("[data-scroller]");
    const anchor = button.current?.nextElementSibling;
    const top = anchor?.getBoundingClientRect().top ?? 0;
    flushSync(show);
    frame?.scrollBy(0, (anchor?.getBoundingClientRect().top ?? 0) - top);
  }
  useEffect(() => {
    const observer = new IntersectionObserver(([seen]) => seen?.isIntersecting && button.current?.click());
    if (button.current) observer.observe(button.current);
    return () => observer.disconnect();
  }, []);
  return (
    <Button
      ref={button}
      look="quiet"
      className="self-center"
      title={problem}
      disabled={busy}
      onClick={() => run(more)}
    >
      {problem ? "Earlier messages did not load. Try again" : "Show earlier messages"}
    </Button>
  );
}
