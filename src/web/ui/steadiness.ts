/** How long a control must have stood still. It outlasts a double click, and the time that a person needs to hold back a press. */
const PAUSE_MS = 500;
/** Scrolling moves things by fractions of a pixel. */
const SLACK_PX = 2;

/** Where a control is in one frame. */
interface Place {
  x: number;
  y: number;
  /** How far the boxes around it are scrolled. */
  scrolled: number;
  /** How far its nearest scrolling box can be scrolled, and whether it is at that end. */
  range: number;
  atEnd: boolean;
}

/** Watches a control on the screen, and says whether a person has had time to see it where it is. */
export class Steadiness {
  private isSteady = false;
  private place?: Place;
  /** When it last appeared or moved. */
  private since = 0;
  private wasResized = false;
  private frame?: number;
  private readonly stopping = new AbortController();
  private readonly changes = new MutationObserver(() => this.wake());

  constructor(
    private readonly control: Element,
    private readonly onChange: (isSteady: boolean) => void,
  ) {
    // No event says that an element has moved, so it is measured after anything that could move it.
    this.changes.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
    for (const event of ["scroll", "resize", "pointermove"])
      addEventListener(event, () => this.wake(), { capture: true, signal: this.stopping.signal });
    this.wake();
  }

  /** Measures it now, since it may have moved after the last frame. */
  check(): boolean {
    if (this.place) this.measure();
    return this.isSteady;
  }

  stop(): void {
    this.stopping.abort();
    this.changes.disconnect();
    cancelAnimationFrame(this.frame ?? 0);
  }

  /** A hidden tab has no frames, so a pause there begins only when it is shown. */
  private wake(): void {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = undefined;
      this.measure();
    });
  }

  private measure(): void {
    const [before, now] = [this.place, placeOf(this.control)];
    const isResized = now.range !== before?.range;
    // A box that shrinks, or follows its growing content a frame later, scrolls to its end by itself.
    const scrollsItself = now.atEnd && (isResized || this.wasResized);
    if (!before || hasMoved(before, now, scrollsItself)) this.since = performance.now();
    this.place = now;
    this.wasResized = isResized;
    const isSteady = performance.now() - this.since >= PAUSE_MS;
    if (isSteady !== this.isSteady) this.onChange(isSteady);
    this.isSteady = isSteady;
    if (!isSteady || isResized) this.wake();
  }
}

/** A move that the person's own scrolling explains is no surprise to them. */
function hasMoved(before: Place, now: Place, scrollsItself: boolean): boolean {
  const isFar = (pixels: number) => Math.abs(pixels) > SLACK_PX;
  const down = now.y - before.y;
  return (
    isFar(now.x - before.x) ||
    (isFar(down) && (scrollsItself || isFar(down + now.scrolled - before.scrolled)))
  );
}

function placeOf(control: Element): Place {
  const { x, y } = control.getBoundingClientRect();
  let [across, scrolled] = [0, 0];
  let nearest: Element | undefined;
  for (let box = control.parentElement; box; box = box.parentElement) {
    across += box.scrollLeft;
    scrolled += box.scrollTop;
    if (!nearest && getComputedStyle(box).overflowY === "auto") nearest = box;
  }
  const { scrollHeight, clientHeight, scrollTop } = nearest ?? document.documentElement;
  const range = scrollHeight - clientHeight;
  return { x: x + across, y, scrolled, range, atEnd: range - scrollTop <= SLACK_PX };
}
