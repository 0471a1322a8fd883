const MAX_LENGTH = 1_000;

/** Names with no folder are taken for files only with these endings, since `os.path` and `example.com` are not. */
const ENDINGS =
  /\.(txt|md|log|out|csv|tsv|jsonl?|ya?ml|toml|ini|conf|cfg|xml|html?|css|sql|db|sqlite|sh|py|[jt]sx?|go|rs|rb|java|php|c|h|cpp|diff|patch|pdf|docx|xlsx|pptx|png|jpe?g|gif|svg|webp|mp[34]|zip|tar|t?gz|bz2|xz|zst|bin|dump|bak|pcap|pem|crt|service)$/i;

/** Whether a piece of inline code reads as the path of one file, and not as a command, a pattern or an address. */
export function looksLikeFile(text: string): boolean {
  if (text.length > MAX_LENGTH || !/^[\p{L}\p{M}\p{N}_.~/][\p{L}\p{M}\p{N}_.~/@+,=()' -]*$/u.test(text))
    return false;
  if (/(^|\/)\.{0,2}$/.test(text)) return false;
  const rooted = /^(~|\.\.?)?\//.test(text);
  // A space is far more often between a command and its argument than in a name.
  if (text.includes(" ")) return /^~?\//.test(text) && !/ [-/.~]/.test(text) && ENDINGS.test(text);
  // A slash and one word is a slash command, or a folder such as /tmp.
  if (rooted) return !/^\/[^/.]*$/.test(text);
  return ENDINGS.test(text) && !/^\.\w+$/.test(text);
}
