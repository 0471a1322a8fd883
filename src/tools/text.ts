/** Some providers and databases refuse a NUL, so it is shown as its symbol. */
export function showNuls(text: string): string {
  return text.replaceAll("\0", "␀");
}

/** Puts a tool's remark on a line of its own after the output. */
export function withRemark(output: string, remark: string): string {
  return `${output}${output === "" || output.endsWith("\n") ? "" : "\n"}[${remark}]`;
}
