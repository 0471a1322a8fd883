import { useEffect, useRef } from "react";
import { flushSync } from "react-dom";
import { Button } from "../ui/button.tsx";

/** Stands above the items that are drawn, and asks for more when it comes into view, without moving what is in view. */
export function Earlier({ onMore }: { onMore(): void }) {
  const button = useRef<HTMLButtonElement>(null);
  function more() {
    const frame = button.current?.closest("[data-scroller]");
    const anchor = button.current?.nextElementSibling;
    const top = anchor?.getBoundingClientRect().top ?? 0;
    flushSync(onMore);
    frame?.scrollBy(0, (anchor?.getBoundingClientRect().top ?? 0) - top);
  }
  useEffect(() => {
    const observer = new IntersectionObserver(([seen]) => seen?.isIntersecting && button.current?.click());
    if (button.current) observer.observe(button.current);
    return () => observer.disconnect();
  }, []);
  return (
    <Button ref={button} look="quiet" className="self-center" onClick={more}>
      Show earlier messages
    </Button>
  );
}
