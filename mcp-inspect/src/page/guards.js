// Keeps one act from counting twice. The second would often land on whatever the first had moved there.

export function startGuards() {
  /** @param {Event} event */
  function ignore(event) {
    event.preventDefault();
    event.stopPropagation();
  }
  /** @type {(event: Event, selector: string) => boolean} */
  const isOn = ({ target }, selector) => target instanceof Element && target.closest(selector) !== null;
  document.addEventListener("click", (event) => event.detail > 1 && isOn(event, "button:not(.more, [role=tab])") && ignore(event), true);
  document.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && !event.shiftKey && (event.ctrlKey || event.metaKey || !isOn(event, ".code")) && ignore(event), true);
}
