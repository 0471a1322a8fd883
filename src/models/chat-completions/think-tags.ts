const OPEN = "<think>";
const CLOSE = "</think>";

/**
 * Splits off the reasoning of a reply that opens with `<think>`, as servers with no reasoning parser send it.
 * The tag anywhere else is only text. Either tag can be split between pieces.
 */
export class ThinkTags {
  private state: "start" | "thinking" | "closed" | "text" = "start";
  /** What may yet turn out to be a tag. */
  private held = "";

  constructor(private readonly emit: (kind: "text" | "thinking", text: string) => void) {}

  write(piece: string): void {
    const text = this.held + piece;
    this.held = "";
    if (this.state === "start") this.start(text);
    else if (this.state === "thinking") this.think(text);
    else this.say(this.state === "closed" ? text.trimStart() : text);
  }

  end(): void {
    this.emit(this.state === "thinking" ? "thinking" : "text", this.held);
  }

  private start(text: string): void {
    const opening = text.trimStart();
    if (opening.startsWith(OPEN)) this.think(opening.slice(OPEN.length));
    else if (OPEN.startsWith(opening)) this.held = text;
    else this.say(text);
  }

  private think(text: string): void {
    const close = text.indexOf(CLOSE);
    if (close >= 0) {
      this.emit("thinking", text.slice(0, close));
      this.state = "closed";
      this.write(text.slice(close + CLOSE.length));
      return;
    }
    const tail = text.slice(Math.max(0, text.lastIndexOf("<")));
    this.state = "thinking";
    this.held = CLOSE.startsWith(tail) ? tail : "";
    this.emit("thinking", text.slice(0, text.length - this.held.length));
  }

  private say(text: string): void {
    if (text) this.state = "text";
    this.emit("text", text);
  }
}
