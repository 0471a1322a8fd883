import { type ComponentProps, createContext, use, useLayoutEffect, useRef, useState } from "react";
import { Button, type ButtonProps } from "./button.tsx";
import { Steadiness } from "./steadiness.ts";

/** What the work buttons inside act on, such as a card's machines. A change pauses them, as a move does. */
export const WorkSubject = createContext<string | number>("");

/**
 * The props for a button that starts work or can't be taken back. It takes no click, tap or key just after it has
 * appeared or moved, since that press was meant for something else. It is `aria-disabled` meanwhile, and so keeps the focus.
 */
export function useWorkButton() {
  const subject = use(WorkSubject);
  const ref = useRef<HTMLButtonElement>(null);
  const steadiness = useRef<Steadiness>(undefined);
  const beganEarly = useRef(false);
  const [isSteady, setSteady] = useState(false);
  useLayoutEffect(() => {
    if (!ref.current) return;
    const watch = new Steadiness(ref.current, setSteady);
    steadiness.current = watch;
    setSteady(false);
    return () => watch.stop();
  }, [subject]);

  function begin(): void {
    beganEarly.current = !steadiness.current?.check();
  }
  return {
    ref,
    "aria-disabled": !isSteady,
    onPointerDown: begin,
    onKeyDown(event) {
      if (event.repeat && event.key === "Enter") event.preventDefault();
    },
    // A key on the button, and Enter in its form, arrive as clicks too, with a `detail` of 0.
    onClickCapture(event) {
      const isStray = event.detail > 1 || (event.detail === 1 && beganEarly.current);
      if (!isStray && steadiness.current?.check()) return;
      event.preventDefault();
      event.stopPropagation();
    },
  } satisfies ComponentProps<"button">;
}

export function WorkButton({ className = "", "aria-disabled": isBusy, ...button }: ButtonProps) {
  const work = useWorkButton();
  return (
    <Button
      {...button}
      {...work}
      aria-disabled={isBusy || work["aria-disabled"]}
      className={`aria-disabled:opacity-45 ${className}`}
    />
  );
}
