/** Text as one word of a shell's line. It is quoted unless that is plainly not needed. */
export function shellWord(text: string): string {
  return /^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
