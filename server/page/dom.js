// What the parts of the page share. Text enters the document only as text nodes.

export const byId = (id) => document.getElementById(id);

function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value !== undefined) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** A function among the attributes listens for the event of that name. Falsy children are left out. */
export function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export const button = (text, click, attributes = {}) =>
  element("button", { type: "button", click, ...attributes }, text);

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function sized(bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 4);
  return `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB`;
}

/** The command's options within a text are set as code, so that no line ends among their dashes. */
export const withFlags = (text) =>
  text.split(/(?<=^| )(--[a-z-]+)/).map((part, at) => (at % 2 ? element("code", {}, part) : part));

export const noteItems = (notes = []) => notes.map((note) => element("li", {}, withFlags(note)));

/** An RFC 9457 document, whose detail has the place and the cause, or an Error of the page's own. */
export function problemBox(problem, ...remedies) {
  return element(
    "div",
    { class: "problem" },
    element("strong", {}, problem.title ?? "The page failed"),
    element("p", {}, problem.detail ?? problem.message),
    problem.excerpt && element("pre", {}, problem.excerpt),
    problem.hint && element("p", { class: "hint" }, withFlags(problem.hint)),
    remedies,
  );
}

/** A progress bar with a Cancel button, for one piece of work at a time. */
export class Activity {
  #controller;
  #label = element("span");
  #bar = element("progress", { "aria-label": "Progress" });

  constructor(box, problems) {
    this.box = box;
    this.problems = problems;
    const stop = () => this.#controller.abort({ title: "Cancelled", detail: "Nothing was saved." });
    box.append(this.#label, button("Cancel", stop, { class: "small" }), this.#bar);
  }

  /** Ends the work under way without a word. */
  drop() {
    this.#controller?.abort();
    this.#controller = undefined;
    this.box.hidden = true;
    this.problems.replaceChildren();
  }

  /** `work` gets `{signal, tell}`. `remedy` may give a button for a problem. */
  async run(work, remedy = () => []) {
    this.drop();
    const controller = (this.#controller = new AbortController());
    const tell = (text, fraction) => {
      if (controller !== this.#controller) return;
      this.box.hidden = false;
      this.#label.textContent = text;
      if (fraction) this.#bar.value = fraction;
      else this.#bar.removeAttribute("value");
    };
    try {
      await work({ signal: controller.signal, tell });
    } catch (problem) {
      if (controller === this.#controller)
        this.problems.replaceChildren(problemBox(problem, ...remedy(problem)));
    }
    if (controller !== this.#controller) return;
    this.#controller = undefined;
    if (this.box.contains(document.activeElement))
      this.box.closest("section").querySelector("h2").focus();
    this.box.hidden = true;
  }
}
