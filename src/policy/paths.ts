/** Whether a path is a directory or lies under it. Both are absolute and normalised. */
export function isUnder(path: string, directory: string): boolean {
  return path === directory || path.startsWith(directory.endsWith("/") ? directory : `${directory}/`);
}

export function isUnderAny(path: string, directories: readonly string[]): boolean {
  return directories.some((directory) => isUnder(path, directory));
}
