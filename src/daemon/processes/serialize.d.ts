/** The package's own types would bring the DOM's into all of the Node code. */
declare module "@xterm/addon-serialize/lib/addon-serialize.mjs" {
  export class SerializeAddon {
    activate(terminal: unknown): void;
    dispose(): void;
    serialize(options: { scrollback: number }): string;
  }
}
