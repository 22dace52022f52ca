// The first rows, under a head in which each column's type can be changed.
import { byId, counted, element } from "./dom.js";

export const PREVIEW_ROWS = 50;
const MOST_COLUMNS = 200;
const MOST_CHARACTERS = 2000;
const OTHER = "other…";
const TYPES = [
  ...["string", "bool", "int32", "int64", "float64", "decimal(18,2)", "decimal(38,0)"],
  ...["date", "time[us]", "timestamp[us]", "timestamp[us,UTC]", "json"],
];
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]/gs;

/** Each member of a JSON object as it is spelt. JSON.parse() would round the numbers. */
function spellingsOf(line) {
  const members = new Map();
  let depth = 0;
  let name;
  let start;
  for (const { 0: mark, index } of line.matchAll(TOKEN)) {
    if (depth === 1) {
      if (name === undefined && mark[0] === '"') name = JSON.parse(mark);
      else if (mark === ":") start = index + 1;
      else if (mark === "," || mark === "}") {
        members.set(name, line.slice(start, index).trim());
        name = undefined;
      }
    }
    if (mark === "{" || mark === "[") depth++;
    else if (mark === "}" || mark === "]") depth--;
  }
  return members;
}

const isNumber = (type) => /^(u?int|float|decimal)/.test(type);
const mark = (text) => element("span", { class: "mark" }, text);

/** Spells out what would be invisible, or would turn the text round. */
function visible(text) {
  const spelt = (unit) => (unit === "\n" ? "↵" : JSON.stringify(unit).slice(1, -1));
  const coded = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text
    .split(/([\p{Cc}\u200b\u202a-\u202e\u2066-\u2069\ufeff])/u)
    .map((part, at) => (at % 2 ? mark(part < " " ? spelt(part) : coded(part)) : part));
}

function cell({ type }, spelling = "null") {
  const attributes = { class: isNumber(type) ? "number" : undefined };
  if (spelling === "null") return element("td", attributes, mark("null"));
  const text = spelling[0] === '"' && type !== "json" ? JSON.parse(spelling) : spelling;
  if (text === "") return element("td", attributes, mark("empty"));
  const left = text.length - MOST_CHARACTERS;
  return element(
    "td",
    attributes,
    element(
      "bdi",
      { class: text.length > 80 ? "long" : undefined },
      visible(text.slice(0, MOST_CHARACTERS)),
      left > 0 && mark(`and ${counted(left, "more character")}`),
    ),
  );
}

function heading({ name, type }, chosen, choose) {
  const types = [...new Set([chosen ?? type, ...TYPES, OTHER])];
  const typed = element("input", {
    "aria-label": `Other type of ${name}`,
    placeholder: "decimal(10,2)",
    spellcheck: "false",
    hidden: "",
    change: () => typed.value && choose(name, typed.value),
  });
  const list = element(
    "select",
    {
      "aria-label": `Type of ${name}`,
      class: chosen && "changed",
      change: () => {
        typed.hidden = list.value !== OTHER;
        if (typed.hidden) choose(name, list.value);
      },
    },
    chosen && new Option("as detected", ""),
    types.map((each) => new Option(each, each, false, each === (chosen ?? type))),
  );
  const attributes = { scope: "col", class: isNumber(type) ? "number" : undefined };
  return element("th", attributes, element("bdi", {}, visible(name)), list, typed);
}

/** `chosen` maps names to the user's types. `choose(name, type)` gets "" to take one back. */
export function showHead(schema, chosen, choose) {
  const head = byId("preview").querySelector("thead");
  const focused = head.contains(document.activeElement) && document.activeElement.closest("th");
  const position = focused ? focused.cellIndex : -1;
  const cells = schema.slice(0, MOST_COLUMNS).map((it) => heading(it, chosen.get(it.name), choose));
  head.replaceChildren(element("tr", {}, cells));
  cells[position]?.querySelector("select").focus();
  byId("preview").hidden = !schema.length;
}

export function showRows(schema, lines) {
  const columns = schema.slice(0, MOST_COLUMNS);
  const rows = lines.split("\n").filter(Boolean).map(spellingsOf);
  const line = (row) =>
    element(
      "tr",
      {},
      columns.map((it) => cell(it, row.get(it.name))),
    );
  byId("preview")
    .querySelector("tbody")
    .replaceChildren(...rows.map(line));
  const shown = [
    rows.length === PREVIEW_ROWS && counted(rows.length, "row"),
    columns.length < schema.length && counted(columns.length, "column"),
  ].filter(Boolean);
  byId("preview-caption").textContent = shown.length
    ? `These are the first ${shown.join(" and ")}. The result has all of them.`
    : "";
}
