export const TERMINAL_METHODS = {} as const;
