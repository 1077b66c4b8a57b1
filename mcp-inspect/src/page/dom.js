// Makes elements. Whatever is given as a child becomes text, and never markup.

/** @typedef {Node | string | number | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties Its class, or its properties.
 * @param {...Child} children
 */
export function make(tag, properties = "", ...children) {
  const element = document.createElement(tag);
  if (properties) Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {...Child} children Those that are false, null or undefined are left out.
 */
export function fill(element, ...children) {
  const kept = children.filter((child) => child !== false && child !== null && child !== undefined);
  element.replaceChildren(...kept.map((child) => (child instanceof Node ? child : asText(child))));
}

/** @param {unknown} value What a server sent where text belongs, which may be any JSON. */
export function asText(value) {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

/** @param {string} text What a program wrote for a terminal. */
export function withoutColours(text) {
  // eslint-disable-next-line no-control-regex
  return text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, "");
}

/**
 * @param {string} label
 * @param {() => BlobPart} getContents
 * @param {string} name
 */
export function saveButton(label, getContents, name) {
  return button(label, () => {
    const href = URL.createObjectURL(new Blob([getContents()], { type: "application/octet-stream" }));
    make("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }, "small");
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function button(label, onclick, className = "") {
  return make("button", { type: "button", onclick, className }, label);
}

/**
 * @param {string} label
 * @param {() => string} getText
 */
export function copyButton(label, getText) {
  const element = button(label, async () => {
    element.textContent = await navigator.clipboard.writeText(getText()).then(
      () => "Copied",
      () => "The browser refused",
    );
    setTimeout(() => (element.textContent = label), 1200);
  });
  return element;
}

/**
 * Only the web's own schemes become links.
 * @param {string} url
 */
export function link(url) {
  if (!/^https?:\/\//i.test(url)) return make("code", "", url);
  return make("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, url);
}

/**
 * Shows `items` a batch at a time, so that a long list does not freeze the page.
 * @template Item
 * @param {HTMLElement} container
 * @param {Item[]} items
 * @param {(item: Item) => Node} render
 * @param {(left: number) => string} label
 * @returns {HTMLButtonElement} Shows the next batch.
 */
export function inBatches(container, items, render, size = 100, label = (left) => `Show more (${left.toLocaleString()} left)`) {
  let shown = 0;
  const more = button("", showBatch, "more");
  function showBatch() {
    container.append(...items.slice(shown, shown + size).map(render));
    shown += size;
    more.hidden = shown >= items.length;
    more.textContent = more.hidden ? "" : label(items.length - shown);
  }
  showBatch();
  return more;
}

/**
 * Its content is made when it is first opened.
 * @param {Child[]} summary
 * @param {() => Node} render
 */
export function disclosure(summary, render, isOpen = false) {
  const element = make("details", { open: isOpen }, make("summary", "", ...summary), isOpen && render());
  if (!isOpen) element.addEventListener("toggle", () => element.append(render()), { once: true });
  return element;
}

/**
 * A row of tabs, and the panel that shows the chosen one.
 * @param {Record<string, () => Node>} views
 * @param {string} [first]
 */
export function tabs(views, first) {
  const names = Object.keys(views);
  const panel = make("div", { role: "tabpanel", className: "panel" });
  const buttons = names.map((name) => Object.assign(button(name, () => show(name)), { role: "tab" }));
  const row = make("div", { role: "tablist" }, ...buttons);
  /** @param {string} name */
  function show(name) {
    for (const [index, tab] of buttons.entries()) {
      tab.ariaSelected = String(names[index] === name);
      tab.tabIndex = names[index] === name ? 0 : -1;
    }
    fill(panel, views[name]());
  }
  row.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const next = step && buttons.at((buttons.findIndex((tab) => tab === event.target) + step) % buttons.length);
    if (!next) return;
    next.focus();
    next.click();
  };
  show(first ?? names[0]);
  return { row, panel };
}
