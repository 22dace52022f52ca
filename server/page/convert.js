// From a dropped file to a download: the two cards at the top of the page.
import { ask, askWithProgress, download, requestHeader, send, transferring } from "./api.js";
import { Activity, button, byId, counted, element, noteItems } from "./dom.js";
import { sentence, sized, withFlags } from "./dom.js";
import { showRoute } from "./graph.js";
import { showNewestJobs } from "./jobs.js";
import { commandOf, optionsOf, showControls } from "./options.js";
import { PREVIEW_ROWS, showHead, showRows } from "./table.js";
import { Upload } from "./upload.js";

/** Results have a folder in the workspace, since one may have its source's name. */
const RESULTS = "results/";
const sourceForm = byId("source-options");
const targetForm = byId("target-options");
const reading = new Activity(byId("reading"), byId("source-problem"));
const writing = new Activity(byId("writing"), byId("target-problem"));
const types = new Map();
let formats;
let access;
let upload;
let schema = [];
/** Counts the routes that were asked for, so that a late answer is not drawn. */
let routeRound = 0;

const sourceFormat = () => byId("from").value || formats.ofFile(upload.name);
const targetFormat = () => targetForm.elements.format.value;
const withItem = (path, item) => (item ? `${path}::${item}` : path);

function sourceRequest() {
  const options = optionsOf(sourceForm);
  if (byId("from").value) options.from = byId("from").value;
  if (types.size) options.type = [...types].map(([name, type]) => `${name}=${type}`);
  return { source: withItem(upload.name, byId("item").value), options };
}

function targetLayers() {
  const layer = byId("layer");
  return [targetFormat(), !layer.closest("label").hidden && layer.value].filter(Boolean);
}

function resultName() {
  return [upload.stem, ...targetLayers().map((name) => formats.extension(name))].join(".");
}

/** With a folder, the request is one for the workspace. */
function conversion(folder = "") {
  const { source, options } = sourceRequest();
  const name = resultName();
  Object.assign(options, optionsOf(targetForm));
  if (formats.ofFile(name) !== targetFormat()) options.to = targetLayers().join(".");
  if (options.rejects) options.rejects = folder + options.rejects;
  const path = folder + (!folder && name === upload.name ? `new-${name}` : name);
  return {
    source,
    target: withItem(path, targetFormat() === "sqlite" && upload.stem.replaceAll(".", "_")),
    options,
  };
}

const inWorkspace = (request, work) => ({
  ...work,
  headers: upload.headers,
  body: JSON.stringify(request),
});

async function showPlannedRoute() {
  const mine = ++routeRound;
  // A route that cannot be planned fails again at Download, where the problem has its place.
  const asked = ask("POST", "v1/route", inWorkspace(conversion(RESULTS)));
  const planned = await asked.catch(() => undefined);
  if (mine !== routeRound) return;
  if (planned) showRoute(planned, "Planned route", `${upload.name} into ${resultName()}`);
  else showRoute();
}

function showTarget() {
  const format = targetFormat();
  showControls(targetForm, formats, format);
  // A database is not a stream of bytes, which is what a compression and a job's files are.
  const isStore = formats.named(format).kind === "store";
  byId("as-job").disabled = isStore || formats.named(sourceFormat())?.kind === "store";
  byId("layer").closest("label").hidden = isStore || formats.compressesItself(format);
  byId("format-summary").textContent = sentence(formats.named(format).summary);
  const source = withItem(upload.file.name.replace(/^(?=[@-])/, "./"), byId("item").value);
  byId("command").replaceChildren(...withFlags(commandOf({ ...conversion(), source })));
  byId("outcome").replaceChildren();
  writing.drop();
}

function changeTarget() {
  showTarget();
  showPlannedRoute();
}

function chooseType(name, type) {
  if (type) types.set(name, type);
  else types.delete(name);
  readSource();
}

function showFacts(found = {}) {
  const facts = [
    found.format,
    sized(upload.file.size),
    found.rows !== undefined && counted(found.rows, "row"),
    found.schema && counted(found.schema.length, "column"),
    found.schema && sourceForm.elements.rejects.checked && "any bad rows are set aside",
  ];
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  byId("notes").replaceChildren(...noteItems(found.notes));
}

async function discover(work) {
  const found = await askWithProgress("v1/discover", "Reading", inWorkspace(sourceRequest(), work));
  if (found.schema) return found;
  if (!found.items?.length) throw { title: "No table", detail: `${upload.name} has no table.` };
  byId("items").replaceChildren(...found.items.map(({ name }) => new Option(name, name)));
  byId("items-label").hidden = false;
  byId("item").value = found.items[0].name;
  showTarget();
  return askWithProgress("v1/discover", "Reading", inWorkspace(sourceRequest(), work));
}

async function firstRows({ signal }) {
  const { source, options } = sourceRequest();
  Object.assign(options, { to: "jsonl", limit: PREVIEW_ROWS, "non-finite": "string" });
  const headers = { ...upload.headers, "Into-Request": requestHeader({ source, options }) };
  const lines = await (await send("POST", "v1/stream", { headers, signal })).text();
  signal.throwIfAborted();
  return lines;
}

function remediesFor(problem, retry) {
  const { rejects } = sourceForm.elements;
  const setAside = () => {
    rejects.checked = true;
    byId("file-name").focus();
    readSource();
  };
  return problem.hint?.includes("--rejects") && !rejects.checked
    ? [button("Set bad rows aside", setAside, { class: "small" })]
    : problem.status < 500
      ? []
      : [button("Try again", retry, { class: "small" })];
}

function readSource() {
  showControls(sourceForm, formats, sourceFormat() ?? "csv");
  showTarget();
  showHead(schema, types, chooseType);
  byId("preview").classList.add("stale");
  const read = async (work) => {
    await upload.ensure(work);
    const found = await discover(work);
    showPlannedRoute();
    schema = found.schema;
    showHead(schema, types, chooseType);
    showRows(schema, await firstRows(work));
    showFacts(found);
    byId("preview").classList.remove("stale");
  };
  reading.run(read, (problem) => {
    showFacts();
    if (!schema.length && problem.status < 500) byId("reading-options").open = true;
    return remediesFor(problem, readSource);
  });
}

function showOutcome(report, name, size) {
  const fetchRejects = () =>
    writing.run((work) =>
      download(upload.url(`${RESULTS}rejects.jsonl`), `${upload.stem}.rejects.jsonl`, work),
    );
  const rejected = counted(report.rows_rejected, "bad row");
  const known = [...byId("notes").children].map((item) => item.textContent);
  const notes = report.notes.filter((note) => !known.includes(note));
  byId("outcome").replaceChildren(
    element(
      "div",
      { class: "success" },
      element("strong", {}, name),
      element("p", {}, `${counted(report.rows_written, "row")} · ${sized(size)}`),
      report.rows_rejected && button(`Download ${rejected}`, fetchRejects, { class: "small" }),
    ),
    element("ul", { class: "notes" }, noteItems(notes)),
  );
}

async function convert(work) {
  const request = conversion(RESULTS);
  const name = resultName();
  request.options.replace = true;
  byId("outcome").replaceChildren();
  await upload.ensure(work);
  await send("PUT", upload.url(RESULTS), { signal: work.signal });
  const report = await askWithProgress("v1/convert", "Converting", inWorkspace(request, work));
  routeRound++;
  showRoute(report, "Route taken", `${upload.name} into ${name}`);
  const size = await download(upload.url(RESULTS + name), name, work);
  await send("POST", "v1/drop", inWorkspace({ target: RESULTS + name }));
  showOutcome(report, name, size);
}

/** A job outlasts the workspace, so it gets the file anew. */
async function submitJob({ signal, tell }) {
  const { options } = conversion();
  options.to = targetLayers().join(".");
  if (options.rejects) options.rejects = "-";
  const request = { source: withItem("-", byId("item").value), filename: upload.name, options };
  const headers = {
    "Content-Type": "application/octet-stream",
    "Into-Request": requestHeader(request),
  };
  const sending = transferring("Sending", tell);
  const job = await ask("POST", "v1/jobs", { body: upload.file, headers, signal, sending });
  const told = element(
    "p",
    { class: "success" },
    "It is among the jobs now, and goes on without you.",
  );
  byId("outcome").replaceChildren(told);
  showNewestJobs(job.id, upload);
}

function forgetColumns() {
  types.clear();
  schema = [];
  showRows(schema, "");
  showFacts();
}

export function openFile(file) {
  upload?.discard();
  upload = new Upload(file, formats, access.max_upload_bytes);
  sourceForm.reset();
  forgetColumns();
  showRoute();
  byId("welcome").hidden = byId("items-label").hidden = true;
  byId("source").hidden = byId("target").hidden = false;
  byId("file-name").textContent = file.name;
  byId("file-name").focus();
  if (formats.ofFile(upload.name) === targetFormat())
    targetForm.elements.format.value = targetFormat() === "csv" ? "parquet" : "csv";
  readSource();
}

function formatChoice({ name }, at, all) {
  const isFirstChoice = all.some((node) => node.name === "parquet") ? name === "parquet" : !at;
  const checked = isFirstChoice ? "" : undefined;
  const radio = element("input", { type: "radio", name: "format", value: name, checked });
  return element("label", {}, radio, name);
}

function changeSource({ target }) {
  if (target === byId("items")) byId("item").value = target.value;
  // These may give other columns, which the user's types would not fit.
  if (!target.name || /delimiter|header|skip|range|pattern|widths|flatten/.test(target.name))
    forgetColumns();
  readSource();
}

export function startConverting(knownFormats, knownAccess) {
  formats = knownFormats;
  access = knownAccess;
  const choices = (nodes) => nodes.map(({ name }) => new Option(name, name));
  byId("readable").append(...formats.readable.map(({ name }) => element("li", {}, name)));
  byId("from").append(...choices(formats.readable));
  byId("layer").append(...choices(formats.compressions));
  byId("formats").append(...formats.writable.map(formatChoice));
  byId("as-job").hidden = !access.jobs || !access.writes;
  byId("as-job").addEventListener("click", () => writing.run(submitJob));
  byId("items").addEventListener("change", changeSource);
  sourceForm.addEventListener("change", changeSource);
  sourceForm.addEventListener("submit", (event) => event.preventDefault());
  targetForm.addEventListener("change", changeTarget);
  targetForm.addEventListener("submit", (event) => {
    event.preventDefault();
    writing.run(convert, (problem) => remediesFor(problem, () => targetForm.requestSubmit()));
  });
  addEventListener("pagehide", () => upload?.discard());
}
