// Reads JSON Schemas, as far as a form needs to. The server remains the judge of what it accepts.

import { asList, asNumber, asTyped, isSame, typeOf } from "./json.js";

/**
 * @typedef {import("./json.js").Json} Json
 * @typedef {{path: string, message: string, weight?: number}} Problem The weight is how strongly it counts against a kind of a union.
 */

export const DEEPEST = 12;

/**
 * A schema with its reference followed, its `allOf` merged, and its `null` branch made a flag.
 * @param {any} schema
 * @param {Json} root
 * @returns {Json}
 */
export function resolve(schema, root, depth = 0) {
  if (typeOf(schema) !== "object" || depth > DEEPEST) return {};
  const { $ref, allOf, anyOf, oneOf, ...own } = schema;
  const parts = [...asList(allOf)];
  if (typeof $ref === "string") {
    const keys = $ref.split("/").slice(1).map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
    parts.push(keys.reduce((node, key) => node?.[key], root));
  }
  const all = asList(anyOf ?? oneOf);
  const branches = all.filter((branch) => branch?.type !== "null");
  if (branches.length < all.length || asList(own.type).includes("null")) own.isNullable = true;
  if (Array.isArray(own.type)) own.type = own.type.filter((/** @type {string} */ type) => type !== "null");
  if (Array.isArray(own.type) && own.type.length === 1) own.type = own.type[0];
  if (branches.length === 1) parts.push(branches[0]);
  if (branches.length > 1) own.branches = branches.map((branch) => resolve(branch, root, depth + 4));
  return [...parts.map((part) => resolve(part, root, depth + 1)), own].reduce(merge);
}

/**
 * @param {Json} base
 * @param {Json} more
 * @returns {Json}
 */
export function merge(base, more) {
  const properties = (base.properties || more.properties) && { ...base.properties, ...more.properties };
  return { ...base, ...more, properties, required: [...asList(base.required), ...asList(more.required)] };
}

/**
 * The only values that a resolved schema allows, if it lists them.
 * @param {Json} schema
 * @returns {{value: unknown, label: unknown}[] | undefined}
 */
export function choices(schema) {
  if ("const" in schema) return [{ value: schema.const, label: schema.title ?? schema.const }];
  if (Array.isArray(schema.enum)) {
    const all = schema.enum.map((value, index) => ({ value, label: schema.enumNames?.[index] ?? value }));
    return all.filter(({ value }) => value !== null);
  }
  const lists = asList(schema.branches).map(choices);
  return lists.length > 0 && lists.every(Boolean) ? lists.flatMap((list) => list ?? []) : undefined;
}

/** @type {[string, string, (value: any, bound: any) => boolean][]} */
const BOUNDS = [
  ["minimum", "at least #", (value, bound) => value < bound],
  ["exclusiveMinimum", "more than #", (value, bound) => value <= bound],
  ["maximum", "at most #", (value, bound) => value > bound],
  ["exclusiveMaximum", "less than #", (value, bound) => value >= bound],
  ["minLength", "at least # characters", (value, bound) => [...value].length < bound],
  ["maxLength", "at most # characters", (value, bound) => [...value].length > bound],
  ["minItems", "at least # items", (value, bound) => value.length < bound],
  ["maxItems", "at most # items", (value, bound) => value.length > bound],
];

/** @param {Json} schema */
function boundsOf(schema) {
  return BOUNDS.filter(([keyword]) => typeof schema[keyword] === "number").map(([keyword, words, isBroken]) => ({
    bound: schema[keyword],
    text: words.replace("#", schema[keyword]),
    type: keyword.endsWith("Length") ? "string" : keyword.endsWith("Items") ? "array" : "number",
    isBrokenBy: (/** @type {unknown} */ value) => isBroken(value, schema[keyword]),
  }));
}

/**
 * A few words on what a resolved schema takes.
 * @param {Json} schema
 */
export function summary(schema) {
  // A description often gives the bounds, for the hosts that drop them.
  const said = String(schema.description).match(/-?\d+(\.\d+)?/g) ?? [""];
  const unsaid = boundsOf(schema).filter(({ bound }) => !said.includes(String(bound)));
  const texts = [schema.type, schema.format, ...unsaid.map(({ text }) => text), schema.pattern];
  return texts.flat().filter((text) => typeof text === "string").join(", ");
}

/**
 * @param {string} path
 * @param {string | number} key
 */
export function pathTo(path, key) {
  if (typeof key === "number") return `${path}[${key}]`;
  return path ? `${path}.${key}` : key;
}

/**
 * @param {any} value
 * @param {Json} schema A resolved one.
 * @param {Json} root
 * @returns {Problem[]}
 */
export function problems(value, schema, root, path = "") {
  const type = typeOf(value);
  const kind = type === "integer" ? "number" : type;
  const types = [schema.type ?? []].flat();
  const allowed = choices(schema);
  const fails = (/** @type {string} */ message, weight = 1e3) => [{ path, message, weight }];
  const wanted = `This must be ${/^[aio]/.test(types[0]) ? "an" : "a"} ${types.join(" or ")}`;
  if (type === "unfinished" && !schema.branches) {
    const isNumber = ["integer", "number"].includes(schema.type);
    const message = isNumber ? `${wanted}, as JSON writes it.` : "This is not JSON. Put text in quotes.";
    return fails(asTyped(value) ? message : "This is required.", isSame(value.type, schema.type) ? 0 : 1e6);
  }
  if (value === null && schema.isNullable) return [];
  if (allowed?.every((choice) => !isSame(choice.value, value))) return fails("Choose one of the listed values.", 1e4);
  if (types.length > 0 && type !== "unfinished" && !types.includes(type) && !types.includes(kind)) return fails(`${wanted}.`, path ? 1e5 : 1e9);
  if (kind === "number" && !Number.isFinite(asNumber(value))) return fails("This number is too large.");
  const broken = boundsOf(schema).find((bound) => bound.type === kind && bound.isBrokenBy(value?.rawJSON ?? value));
  if (broken) return fails(`This must ${kind === "number" ? "be" : "have"} ${broken.text}.`);

  /** @type {Problem[]} */
  const found = [];
  if (schema.branches && !allowed) found.push(...problems(value, schema.branches[nearestBranch(value, schema, root)], root, path));
  if (type === "array" && !schema.prefixItems) {
    const items = resolve(schema.items, root);
    for (const [index, item] of value.entries()) found.push(...problems(item, items, root, pathTo(path, index)));
  }
  if (type === "object") {
    for (const key of new Set(asList(schema.required))) {
      if (!Object.hasOwn(value, key)) found.push({ path: pathTo(path, key), message: "This is required.", weight: 1 });
    }
    for (const key of Object.keys(value)) {
      const isDescribed = Object.hasOwn(schema.properties ?? {}, key);
      // A union's kind has judged its own fields.
      if (isDescribed || !schema.branches) found.push(...problems(value[key], resolve(isDescribed && schema.properties[key], root), root, pathTo(path, key)));
    }
  }
  return found;
}

/**
 * The index of the branch that a value fits best. A missing field counts for less than a wrong one.
 * @param {unknown} value
 * @param {Json} schema
 * @param {Json} root
 */
export function nearestBranch(value, schema, root) {
  const faults = asList(schema.branches).map((branch) =>
    problems(value, branch, root).reduce((sum, problem) => sum + (problem.weight ?? 0), 0),
  );
  return faults.indexOf(Math.min(...faults));
}
