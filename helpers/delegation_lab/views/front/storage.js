// What the browser keeps for the forms.

const OPENED = "delegation-lab:opened:"; // templates/fold.html writes these keys

/** A browser can refuse storage. Then drafts are not kept, and everything else works. */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

function openedFolds() {
  const keys = stored(Object.keys) ?? [];
  return keys.filter((key) => key.startsWith(OPENED)).map((key) => key.slice(OPENED.length));
}
