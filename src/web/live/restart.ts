/** Loads the app afresh, and leaves nothing of the last sign-in in the tab. */
export function restart(url = document.baseURI): void {
  sessionStorage.clear();
  location.assign(url);
}
