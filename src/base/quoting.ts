/** Text as one argument on a shell's line. It is quoted unless that is plainly not needed. */
export function shellWord(text: string): string {
  return /^[\w./:-][\w./:=-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
