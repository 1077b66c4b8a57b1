// Makes a form from a schema. The form edits a JSON value in place.

import { asText, button, fill, make } from "./dom.js";
import { asList, asTyped, indent, isSame, isUnfinished, parseOr, toSend, typeOf, unfinished } from "./json.js";
import { DEEPEST, choices, merge, nearestBranch, pathTo, resolve, summary } from "./schema.js";

/**
 * @typedef {import("./json.js").Json} Json
 *
 * @typedef {object} Form
 * @property {Json} root The whole schema.
 * @property {(name: string, typed: string) => Promise<unknown[]>} [complete]
 *
 * @typedef {object} Slot Where one field's value lives.
 * @property {string} name
 * @property {string} path
 * @property {number} depth
 * @property {boolean} isRequired
 * @property {() => any} get
 * @property {(value: unknown) => void} set `undefined` leaves the field out.
 */

const COMPLETION_DELAY = 150;
/** Past this many, a list is edited as JSON. */
const MOST_ROWS = 100;
let lastId = 0;

/**
 * @param {{value: Json}} holder
 * @param {Form} form
 */
export function fields(holder, form) {
  const set = (/** @type {any} */ next) => void (holder.value = next ?? {});
  const slot = { name: "arguments", path: "", depth: 0, isRequired: true, get: () => holder.value, set };
  const schema = resolve(form.root, form.root);
  // A union that only says which of the fields are required has no forms of its own.
  const hasKinds = asList(schema.branches).some((branch) => branch.properties);
  if (!hasKinds) return objectControl(schema, slot, form);
  return unionControl({ ...schema, branches: schema.branches.map((/** @type {Json} */ branch) => ({ ...branch, type: "object", properties: branch.properties ?? {} })) }, slot, form);
}

/**
 * @param {Json} schema A resolved one, as everywhere below.
 * @param {Slot} slot
 * @param {Form} form
 * @returns {HTMLElement}
 */
function field(schema, slot, form) {
  const id = `field-${++lastId}`;
  const input = Object.assign(control(schema, slot, form), { id });
  if (input instanceof HTMLDivElement) Object.assign(input, { role: "group", ariaLabel: slot.name });
  input.setAttribute("aria-describedby", `${id}-problem`);
  const label = make("label", { htmlFor: id }, schema.title ?? slot.name);
  const needs = [summary(schema), slot.isRequired && !slot.path.endsWith("]") && "required"].filter(Boolean);
  const element = make(
    "div",
    "field",
    make("div", "", label, make("span", "hint", needs.join(", "))),
    schema.description && make("p", "hint", schema.description),
    input,
    make("p", { className: "problem", id: `${id}-problem` }),
  );
  element.dataset.path = slot.path;
  return element;
}

/** @type {(schema: Json, slot: Slot, form: Form) => HTMLElement} */
function control(schema, slot, form) {
  const listed = choices(schema);
  const items = schema.type === "array" && !schema.prefixItems && schema.items && resolve(schema.items, form.root);
  const value = slot.get();
  const type = typeOf(value);
  // A value that its usual control cannot show is shown as JSON. An empty control means "left out".
  const fits = (/** @type {boolean} */ canShow) => value === undefined || canShow;
  const isSeen = slot.isRequired || value?.length > 0;
  const isAmong = (/** @type {{value: unknown}[]} */ all, /** @type {unknown} */ one) => all.some((choice) => isSame(choice.value, one));
  const options = listed ?? (schema.type === "boolean" && [true, false].map((value) => ({ value, label: value })));
  const ticks = items && choices(items);
  if (options) return fits(isAmong(options, value)) ? selectControl(options, schema, slot) : jsonControl(schema, slot);
  if (slot.depth > DEEPEST) return jsonControl(schema, slot);
  if (schema.branches && value !== null) return unionControl(schema, slot, form);
  if ((slot.path === "" || Object.keys(schema.properties ?? {}).length > 0) && fits(type === "object")) {
    return slot.isRequired ? objectControl(schema, slot, form) : optionalObject(schema, slot, form);
  }
  if (ticks && fits(type === "array" && isSeen && new Set(value).size === value.length && asList(value).every((one) => isAmong(ticks, one)))) {
    return checkboxes(ticks, schema, slot);
  }
  if (items && fits(type === "array" && isSeen && value.length <= MOST_ROWS)) return listControl(items, slot, form);
  if (schema.type === "string" && fits(type === "string" && isSeen && !value.includes("\r"))) return textControl(schema, slot, form);
  if (["integer", "number"].includes(schema.type) && fits(["integer", "number", "unfinished"].includes(type))) return numberControl(schema, slot);
  return jsonControl(schema, slot);
}

/** @param {Json} schema */
function placeholder(schema) {
  return schema.default === undefined || schema.default === null ? "" : `Default: ${asText(schema.default)}`;
}

/** @type {(listed: {value: unknown, label: unknown}[], schema: Json, slot: Slot) => HTMLElement} */
function selectControl(listed, schema, slot) {
  if (listed.length === 1 && slot.isRequired && slot.get() === undefined) slot.set(listed[0].value);
  const labels = [placeholder(schema) || (slot.isRequired ? "Choose" : "Not set"), ...listed.map(({ label }) => asText(label))];
  const select = make("select", "", ...labels.map((label) => make("option", "", label)));
  select.selectedIndex = listed.findIndex(({ value }) => isSame(value, slot.get())) + 1;
  select.oninput = () => slot.set(listed[select.selectedIndex - 1]?.value);
  return select;
}

/** @type {(listed: {value: unknown, label: unknown}[], schema: Json, slot: Slot) => HTMLElement} */
function checkboxes(listed, schema, slot) {
  if (slot.isRequired && slot.get() === undefined) slot.set([]);
  const chosen = asList(slot.get() ?? schema.default);
  const boxes = listed.map(({ value }) => make("input", { type: "checkbox", checked: chosen.some((one) => isSame(one, value)) }));
  function oninput() {
    const ticked = listed.filter((_, index) => boxes[index].checked).map(({ value }) => value);
    slot.set(ticked.length > 0 || slot.isRequired || schema.default ? ticked : undefined);
  }
  return make("div", { className: "row", oninput }, ...boxes.map((box, index) => make("label", "check", box, asText(listed[index].label))));
}

/** @type {(schema: Json, slot: Slot, form: Form) => HTMLElement} */
function textControl(schema, slot, { complete }) {
  /** @type {<Box extends HTMLInputElement | HTMLTextAreaElement>(box: Box, value: string) => Box} */
  const prepare = (box, value) => {
    box.oninput = () => slot.set(box.value || (slot.isRequired ? "" : undefined));
    return Object.assign(box, { value, placeholder: placeholder(schema), spellcheck: false });
  };
  const text = asText(slot.get() ?? "");
  if (!complete || text.includes("\n")) return prepare(make("textarea", { rows: 1 }), text);

  // Only a box of one line can have suggestions, so a line break turns it into the other kind.
  const input = prepare(make("input", { autocomplete: "off" }), text);
  /** @type {(event: Event, inserted: string) => void} */
  const insertLines = (event, inserted) => {
    event.preventDefault();
    const area = prepare(make("textarea", { id: input.id }), input.value);
    area.setAttribute("aria-describedby", input.getAttribute("aria-describedby") ?? "");
    area.setRangeText(inserted, input.selectionStart ?? 0, input.selectionEnd ?? 0, "end");
    input.replaceWith(area);
    area.focus();
    area.dispatchEvent(new Event("input", { bubbles: true }));
  };
  input.addEventListener("keydown", (event) => event.key === "Enter" && event.shiftKey && insertLines(event, "\n"));
  input.addEventListener("paste", (event) => {
    const pasted = event.clipboardData?.getData("text") ?? "";
    if (pasted.includes("\n")) insertLines(event, pasted);
  });

  const suggestions = make("datalist", { id: `suggestions-${++lastId}` });
  input.setAttribute("list", suggestions.id);
  let timer = 0;
  const suggest = async () => {
    const typed = input.value;
    const values = await complete(slot.name, typed).catch(() => []);
    if (typed !== input.value) return;
    fill(suggestions, ...values.map((value) => make("option", { value: asText(value) })));
    if (!suggestions.isConnected) input.after(suggestions);
  };
  input.addEventListener("focus", suggest);
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(suggest, COMPLETION_DELAY);
  });
  return input;
}

/** @type {(schema: Json, slot: Slot) => HTMLElement} */
function numberControl(schema, slot) {
  const input = make("input", { value: asText(asTyped(slot.get()) ?? ""), placeholder: placeholder(schema), autocomplete: "off" });
  input.oninput = () => {
    const value = parseOr(input.value);
    const isNumber = ["integer", schema.type].includes(typeOf(value));
    slot.set(input.value.trim() ? (isNumber ? value : unfinished(input.value, schema.type)) : undefined);
  };
  return input;
}

/** @type {(schema: Json, slot: Slot) => HTMLElement} */
function jsonControl(schema, slot) {
  const text = isUnfinished(slot.get()) ? asTyped(slot.get()) : indent(toSend(slot.get()) ?? "");
  const input = make("textarea", { className: "code", value: text, placeholder: placeholder(schema) || "JSON", spellcheck: false });
  input.oninput = () => slot.set(input.value.trim() ? parseOr(input.value, unfinished(input.value, schema.type)) : undefined);
  return input;
}

/** @type {(schema: Json, slot: Slot, form: Form) => HTMLElement} */
function objectControl(schema, slot, form) {
  if (typeOf(slot.get()) !== "object") slot.set({});
  const value = slot.get();
  // A draft may have keys that the schema has since lost. Nothing is sent that is not shown.
  const unknown = Object.keys(value).filter((name) => !Object.hasOwn(schema.properties ?? {}, name));
  const extra = unknown.map((name) => /** @type {[string, Json]} */ ([name, { description: "This is not in the schema. Empty it to leave it out." }]));
  const isRequired = (/** @type {string} */ name) => Number(asList(schema.required).includes(name));
  const all = [...Object.entries(schema.properties ?? {}), ...extra].sort(([left], [right]) => isRequired(right) - isRequired(left));
  const children = all.map(([name, property]) => {
    const child = {
      name,
      path: pathTo(slot.path, name),
      depth: slot.depth + (asList(schema.required).includes(name) ? 2 : 1),
      isRequired: asList(schema.required).includes(name),
      get: () => (Object.hasOwn(value, name) ? value[name] : undefined),
      set(/** @type {unknown} */ next) {
        if (next === undefined) delete value[name];
        // An assignment would not do for a field named `__proto__`.
        else Object.defineProperty(value, name, { value: next, enumerable: true, writable: true, configurable: true });
      },
    };
    return field(resolve(property, form.root), child, form);
  });
  return make("div", slot.path ? "nested" : "", ...children);
}

/**
 * A part of the form whose shape can change. `change` makes the change, and draws the part again.
 * @param {(change: (edit: () => void, focus: string) => void) => import("./dom.js").Child[]} render
 */
function changeable(render) {
  const element = make("div", "group");
  /** @type {(edit: () => void, focus: string) => void} */
  function change(edit, focus) {
    edit();
    fill(element, ...render(change));
    /** @type {HTMLElement | null} */ (element.querySelector(focus) ?? element.querySelector("button"))?.focus();
    element.dispatchEvent(new Event("input", { bubbles: true }));
  }
  fill(element, ...render(change));
  return element;
}

const INPUT = ":is(input, select, textarea)";

/** @type {(schema: Json, slot: Slot, form: Form) => HTMLElement} */
function optionalObject(schema, slot, form) {
  return changeable((change) =>
    typeOf(slot.get()) === "object"
      ? [objectControl(schema, slot, form), button(`Leave out ${slot.name}`, () => change(() => slot.set(undefined), "button"), "small")]
      : [button(`Set ${slot.name}`, () => change(() => slot.set({}), INPUT), "small")],
  );
}

/** @type {(items: Json, slot: Slot, form: Form) => HTMLElement} */
function listControl(items, slot, form) {
  if (slot.isRequired && !Array.isArray(slot.get())) slot.set([]);
  const blank = items.type === "string" && !choices(items) ? "" : unfinished("", items.type);
  return changeable((change) => {
    const list = asList(slot.get());
    const rows = list.map((_, index) => {
      const name = `${slot.name} ${index + 1}`;
      const child = {
        name,
        path: pathTo(slot.path, index),
        depth: slot.depth + 1,
        isRequired: true,
        get: () => (isUnfinished(list[index]) && !asTyped(list[index]) ? undefined : list[index]),
        set: (/** @type {unknown} */ next) => void (list[index] = next === undefined ? blank : next),
      };
      const without = () => slot.set(list.length > 1 || slot.isRequired ? list.filter((_, other) => other !== index) : undefined);
      const remove = Object.assign(button("Remove", () => change(without, ":scope > button"), "small"), { ariaLabel: `Remove ${name}` });
      return make("div", "entry", field({ ...items, title: undefined, description: undefined }, child, form), remove);
    });
    const append = () => change(() => slot.set([...list, blank]), `:scope > .entry:last-of-type ${INPUT}`);
    return [...rows, button(`Add to ${slot.name}`, append, "small")];
  });
}

/** @type {(schema: Json, slot: Slot, form: Form) => HTMLElement} */
function unionControl(schema, slot, form) {
  const branches = asList(schema.branches).map((branch) => merge({ ...schema, branches: undefined }, branch));
  const labels = asList(schema.branches).map((branch) => {
    const properties = Object.values(branch.properties ?? {}).map((property) => choices(resolve(property, form.root)));
    const tag = properties.find((listed) => listed?.length === 1)?.[0].value;
    return branch.title ?? tag ?? (Object.keys(branch.properties ?? {}).join(", ") || summary(branch) || "value");
  });
  let chosen = slot.get() === undefined ? -1 : nearestBranch(slot.get(), schema, form.root);
  /** @type {Map<number, unknown>} What was typed for the other kinds. */
  const kept = new Map();
  return changeable((change) => {
    const options = [slot.isRequired ? "Choose" : "Not set", ...labels].map((label) => make("option", "", label));
    const select = make("select", { ariaLabel: `Kind of ${slot.name}` }, ...options);
    select.selectedIndex = chosen + 1;
    select.onchange = () => {
      kept.set(chosen, slot.get());
      chosen = select.selectedIndex - 1;
      change(() => slot.set(chosen < 0 ? undefined : kept.get(chosen)), "select");
    };
    const input = chosen >= 0 && control(branches[chosen], { ...slot, depth: slot.depth + 1, isRequired: true }, form);
    return [select, input && Object.assign(input, { ariaLabel: slot.name })];
  });
}
