// Keeps what has been typed, across a reload and a restart.

/** @type {Map<string, string>} What the browser had no room for. */
const unsaved = new Map();

/** @param {string} name */
export function draftOf(name) {
  return unsaved.get(name) ?? localStorage.getItem(name);
}

/** @param {string} name */
export function forgetDraft(name) {
  unsaved.delete(name);
  localStorage.removeItem(name);
}

/**
 * @param {string} name
 * @param {string} text
 */
export function saveDraft(name, text) {
  forgetDraft(name);
  try {
    localStorage.setItem(name, text);
  } catch {
    unsaved.set(name, text);
  }
}

window.addEventListener("beforeunload", (event) => unsaved.size > 0 && event.preventDefault());
