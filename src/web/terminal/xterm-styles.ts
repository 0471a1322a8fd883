import type { ITheme, Terminal } from "@xterm/xterm";

const COLOUR_NAMES = ["Black", "Red", "Green", "Yellow", "Blue", "Magenta", "Cyan", "White"];
const ANSI_ORDER = [
  ...COLOUR_NAMES.map((name) => name.toLowerCase()),
  ...COLOUR_NAMES.map((name) => `bright${name}`),
];

const PALETTES = {
  light: [
    ...["#1a1c21", "#c42b2b", "#1a7f4b", "#946200", "#3b5bdb", "#9c36b5", "#0b7285", "#c9cbd2"],
    ...["#62666f", "#d93636", "#1f8f55", "#a86f00", "#4c6ef5", "#ae3ec9", "#0c8599", "#ffffff"],
  ],
  dark: [
    ...["#2b2d33", "#ff8080", "#4cc38a", "#e5b454", "#8098ff", "#d59bf0", "#5cc8d7", "#c9cbd2"],
    ...["#7d818c", "#ffa1a1", "#72dba6", "#f2cd7f", "#a3b4ff", "#e5b9f7", "#86dde8", "#ffffff"],
  ],
};

/** xterm needs colours as values, so they are read off `parent` whenever the page's may have changed. */
export function followTheme(terminal: Terminal, parent: HTMLElement, signal: AbortSignal): void {
  function apply() {
    const { backgroundColor: background, color: foreground } = getComputedStyle(parent);
    const isDark = Number(/\d+/.exec(background)?.[0]) < 128;
    const palette = PALETTES[isDark ? "dark" : "light"];
    const named: ITheme = Object.fromEntries(ANSI_ORDER.map((name, index) => [name, palette[index]]));
    const selectionBackground = `${named.blue}40`;
    const cursor = { cursor: foreground, cursorAccent: background };
    terminal.options.theme = { ...named, ...cursor, background, foreground, selectionBackground };
  }
  apply();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", apply, { signal });
  const observer = new MutationObserver(apply);
  observer.observe(document.documentElement, { attributes: true });
  signal.addEventListener("abort", () => observer.disconnect());
}

/*
 * xterm writes style elements and style attributes, and the page's content security policy refuses both.
 * It allows a script the same styles through the CSS object model, so both are redirected there.
 * xterm's `documentOverride` can't do it: the rows and the scrollbar ignore that.
 */

HTMLSpanElement.prototype.setAttribute = function (name, value) {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};

/** Opens the terminal in `parent`, and gives a function that removes its styles again. */
export function openWithinCsp(terminal: Terminal, parent: HTMLElement): () => void {
  const sheets: CSSStyleSheet[] = [];
  const create = document.createElement.bind(document);

  function createElement(tag: string): HTMLElement {
    if (tag !== "style") return create(tag);
    const sheet = new CSSStyleSheet();
    sheets.push(sheet);
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
    return Object.defineProperty(create("template"), "textContent", { set: (css) => sheet.replaceSync(css) });
  }

  // All of its style elements are made during this call.
  Object.assign(document, { createElement });
  try {
    terminal.open(parent);
  } finally {
    Reflect.deleteProperty(document, "createElement");
  }
  return () => {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => !sheets.includes(sheet));
  };
}
