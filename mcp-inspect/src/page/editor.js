// A value that is edited as a form or as JSON, with its errors beside their fields.

import { make, tabs } from "./dom.js";
import { fields } from "./form.js";
import { indent, parse, parseOr, pretty, toSend, typeOf } from "./json.js";
import { problems, resolve } from "./schema.js";

/**
 * @typedef {import("./json.js").Json} Json
 * @typedef {import("./schema.js").Problem} Problem
 */

export class Editor {
  /** @type {Json} */
  value = {};
  /** The JSON as it was typed, which may be unfinished. */
  #text = "{}";
  #showsProblems = false;
  #loose = make("p", { className: "problem", role: "alert" });

  /**
   * @param {import("./form.js").Form} form
   * @param {string} text The JSON to start with.
   * @param {(text: string) => void} [onChange]
   * @param {Record<string, () => Node>} [moreViews]
   */
  constructor(form, text, onChange, moreViews) {
    this.form = form;
    this.#take(text);
    const views = { Form: () => this.#formView(), JSON: () => this.#jsonView(), ...moreViews };
    const { row, panel } = tabs(views, this.syntaxError() ? "JSON" : "Form");
    this.element = make("div", "editor", row, panel, this.#loose);
    row.onclick = () => this.#showsProblems && this.check();
    if (this.syntaxError()) this.check();
    panel.oninput = () => {
      onChange?.(this.#text);
      this.show(this.#showsProblems ? this.#problems() : []);
    };
  }

  /** @param {string} text */
  #take(text) {
    this.#text = text;
    const value = parseOr(text.trim() || "{}");
    if (typeOf(value) === "object") this.value = value;
  }

  #formView() {
    // A form would show an older value, and its next edit would replace the text.
    if (this.syntaxError()) {
      this.#showsProblems = true;
      return this.#jsonView();
    }
    const element = fields(this, this.form);
    if (!element.hasChildNodes()) element.append(make("p", "hint", "There is nothing to fill in."));
    this.#text = pretty(this.value);
    element.addEventListener("input", () => (this.#text = pretty(this.value)));
    return element;
  }

  #jsonView() {
    const text = this.#text.includes("\\u0000") && !this.syntaxError() ? indent(toSend(this.value)) : this.#text;
    const input = make("textarea", { className: "code", rows: 8, value: text, ariaLabel: "JSON", spellcheck: false });
    input.oninput = () => this.#take(input.value);
    return input;
  }

  syntaxError() {
    try {
      return typeOf(parse(this.#text.trim() || "{}")) === "object" ? "" : "The JSON must be an object.";
    } catch (error) {
      return String(error);
    }
  }

  #problems() {
    const { root } = this.form;
    const message = this.syntaxError();
    return message ? [{ path: "", message }] : problems(this.value, resolve(root, root), root);
  }

  /** Shows what is wrong, from now on, and says whether all is well. */
  check() {
    this.#showsProblems = true;
    const found = this.#problems();
    this.show(found);
    return found.length === 0;
  }

  focusOnProblem() {
    /** @type {HTMLElement | null} */ (this.element.querySelector("[aria-invalid=true]"))?.focus();
  }

  /** @param {Problem[]} found Those that have no field go under the form. */
  show(found) {
    const left = new Set(found);
    for (const field of /** @type {NodeListOf<HTMLElement>} */ (this.element.querySelectorAll(".field"))) {
      const own = found.filter(({ path }) => path === field.dataset.path);
      own.forEach((problem) => left.delete(problem));
      /** @type {HTMLElement} */ (field.lastElementChild).textContent = own[0]?.message ?? "";
      /** @type {HTMLElement} */ (field.querySelector(":scope > [aria-describedby]")).ariaInvalid = String(own.length > 0);
    }
    this.#loose.textContent = [...left].map(({ path, message }) => (path ? `${path}: ${message}` : message)).join("\n");
  }
}

/**
 * A form in which Enter submits. Shift+Enter breaks a line, and in JSON so does Enter alone.
 * @param {() => unknown} submit
 * @param {...import("./dom.js").Child} children
 */
export function submittable(submit, ...children) {
  const element = make("form", { noValidate: true }, ...children);
  element.onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  element.onkeydown = (event) => {
    const isInText = /** @type {Element} */ (event.target).matches("textarea:not(.code)");
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    if (!isInText && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    element.requestSubmit();
  };
  return element;
}
