import type { Terminal } from "@xterm/xterm";

/**
 * xterm writes style elements and style attributes, and the page's content security policy refuses both.
 * It allows the same styles through the CSS object model, so xterm is given elements that go that way.
 * Gives a function that takes the styles away again.
 */
export function openWithinPolicy(terminal: Terminal, parent: HTMLElement): () => void {
  const sheets: CSSStyleSheet[] = [];
  const create = document.createElement.bind(document);

  function createElement(tag: string): HTMLElement {
    if (tag === "span") return Object.assign(create(tag), { setAttribute });
    if (tag !== "style") return create(tag);
    const sheet = new CSSStyleSheet();
    sheets.push(sheet);
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
    return Object.defineProperty(create("template"), "textContent", { set: (css) => sheet.replaceSync(css) });
  }

  terminal.options.documentOverride = new Proxy(document, {
    get(target, name) {
      if (name === "createElement") return createElement;
      const value = Reflect.get(target, name);
      return typeof value === "function" ? value.bind(target) : value;
    },
  });
  // The scrollbar ignores the override, and makes its style element during this call.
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

function setAttribute(this: HTMLElement, name: string, value: string): void {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
}
