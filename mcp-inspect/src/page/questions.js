// Shows the server's questions as forms: those for the user, for the model, and for the roots.

import { on, send } from "./backend.js";
import { asText, button, byId, link, make } from "./dom.js";
import { draftOf, forgetDraft, saveDraft } from "./drafts.js";
import { Editor, submittable } from "./editor.js";
import { asList, pretty } from "./json.js";
import { messageView } from "./result.js";

/**
 * @typedef {import("./json.js").Json} Json
 *
 * @typedef {object} Question
 * @property {string} title
 * @property {import("./dom.js").Child[]} body
 * @property {Json} [schema]
 * @property {(values: Json) => Json} accept Makes the result.
 * @property {Record<string, Json | null>} refusals The other buttons, and their results.
 */

/** A question takes no answer for this many milliseconds, since a click in that time was meant for what it has moved. */
const SETTLING = 400;
/** For so long after a key, the page is not scrolled. */
const TYPING_PAUSE = 2000;

/** @type {Record<string, (params: Json) => Question>} */
const KINDS = {
  elicitation: ({ message, url, requestedSchema }) => ({
    title: "The server asks you",
    body: [make("p", "description", message), url && make("p", "", link(asText(url)))],
    schema: url ? undefined : (requestedSchema ?? {}),
    accept: (content) => (url ? { action: "accept" } : { action: "accept", content }),
    refusals: { Decline: { action: "decline" }, Dismiss: { action: "cancel" } },
  }),
  sampling: ({ systemPrompt, messages }) => ({
    title: "The server asks the model, and you play the model",
    body: [systemPrompt && make("p", "hint", systemPrompt), ...asList(messages).map(messageView)],
    schema: { properties: { reply: { type: "string" } }, required: ["reply"] },
    accept: ({ reply }) => ({ role: "assistant", model: "inspector", stopReason: "endTurn", content: { type: "text", text: reply } }),
    refusals: { Decline: null },
  }),
  roots: () => ({
    title: "The server asks which folders to work in",
    body: [],
    schema: { properties: { roots: { type: "array", description: "Each is a file:// URI.", items: { type: "string" } } } },
    accept: ({ roots }) => ({ roots: asList(roots).map((uri) => ({ uri })) }),
    refusals: { Decline: null },
  }),
};

/**
 * @param {string | null} id
 * @param {Question} question
 */
function questionView(id, { title, body, schema, accept, refusals }) {
  const defaults = Object.entries(schema?.properties ?? {}).map(([name, property]) => [name, property?.default ?? undefined]);
  const editor = schema && new Editor({ root: schema }, draftOf(`answer ${id}`) ?? pretty(Object.fromEntries(defaults)), (text) => saveDraft(`answer ${id}`, text));
  const answer = (/** @type {Json | null} */ result) => send("answer", { id, result });
  const submit = () => (!editor || editor.check() ? answer(accept(editor?.value ?? {})) : editor.focusOnProblem());
  const others = Object.entries(refusals).map(([label, result]) => button(label, () => answer(result)));
  const actions = make("div", "row actions", make("button", "primary", "Accept"), ...others);
  const form = submittable(submit, make("h2", "", title), ...body, editor?.element, actions);
  return Object.assign(form, { className: "question", ariaLabel: "Question" });
}

export function startQuestions() {
  /** @type {Map<string | null, HTMLElement>} */
  const open = new Map();
  let [lastKey, settling] = [-Infinity, 0];
  document.addEventListener("input", () => (lastKey = performance.now()));
  byId("asked").onclick = () => byId("questions").scrollIntoView();
  /** @param {boolean} isOn */
  const enable = (isOn) => byId("questions").querySelectorAll(".actions button").forEach((one) => one.toggleAttribute("disabled", !isOn));
  on("question", (entries) => {
    for (const { key, data } of entries) {
      open.get(key)?.remove();
      open.delete(key);
      if (!data) {
        forgetDraft(`answer ${key}`);
        continue;
      }
      // It never takes the focus: the next key might be meant for another form.
      const view = questionView(key, KINDS[data.kind](data.params ?? {}));
      open.set(key, view);
      byId("questions").append(view);
      if (performance.now() - lastKey > TYPING_PAUSE) view.scrollIntoView({ block: "nearest" });
    }
    byId("asked").hidden = open.size === 0;
    enable(false);
    clearTimeout(settling);
    settling = setTimeout(() => enable(true), SETTLING);
  });
}
