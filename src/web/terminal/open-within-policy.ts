import type { Terminal } from "@xterm/xterm";

/*
 * xterm writes style elements and style attributes, and the page's content security policy refuses both.
 * It allows a script the same styles through the CSS object model, so both are led that way.
 * xterm's `documentOverride` can't do it: the rows and the scrollbar ignore that.
 */

HTMLSpanElement.prototype.setAttribute = function (name, value) {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};

/** Gives a function that takes the terminal's styles away again. */
export function openWithinPolicy(terminal: Terminal, parent: HTMLElement): () => void {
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
