// The daemon's jobs, a page at a time, asked for again and again while the tab is shown.
import { ask, download } from "./api.js";
import { Activity, button, byId, counted, element, noteItems, problemBox } from "./dom.js";
import { showRoute } from "./graph.js";

const PAGE_SIZE = 6;
const BUSY_MILLISECONDS = 500;
const IDLE_MILLISECONDS = 3000;
const fetching = new Activity(byId("fetching"), byId("jobs-problem"));
/** The daemon does not keep the name of an upload. */
const ownUploads = new Map();
/** By id: the item, and the job as it is drawn, but for its progress. */
const drawn = new Map();
let cursors = [];
let nextCursor;
let formats;
let mayWrite;
let timer;
let round = 0;

function resultName(job) {
  const stem = ownUploads.get(job.id)?.stem ?? `job-${job.id.slice(0, 8)}`;
  return { stem, name: `${stem}.${formats.endingOf(job.report?.route)}` };
}

function titleOf(job) {
  if (job.kind === "plan") return "A plan";
  const source = ownUploads.get(job.id)?.name ?? job.source.replace(/^-(?=::|$)/, "An upload");
  const result = job.report ? formats.endingOf(job.report.route) : "a download";
  return `${source} into ${job.target === "-" ? result : job.target}`;
}

function actionsOf(job) {
  const { stem, name } = resultName(job);
  const title = titleOf(job);
  const action = (text, click) =>
    button(text, click, { class: "small", "aria-label": `${text}: ${title}` });
  const fetcher = (path, as) => () => fetching.run((work) => download(`.${path}`, as, work));
  const route = () => {
    showRoute(job.report, "Route of a job", title);
    byId("route-title").focus();
  };
  // One call cancels and deletes, so a job that has finished meanwhile is left alone.
  const end = async () => {
    const path = `v1/jobs/${job.id}`;
    const goesAhead = job.finished
      ? confirm(`Delete this job, with any result?\n${title}`)
      : !(await ask("GET", path)).finished;
    if (goesAhead) await ask("DELETE", path);
    await refresh();
  };
  return [
    job.result && action("Download", fetcher(job.result, name)),
    job.rejects &&
      job.report.rows_rejected > 0 &&
      action("Bad rows", fetcher(job.rejects, `${stem}.rejects.jsonl`)),
    job.report?.route && action("Route", route),
    mayWrite && action(job.finished ? "Delete" : "Cancel", () => fetching.run(end)),
  ];
}

function factsOf({ created, progress, report, attempts, retry_at }) {
  const time = (text) =>
    new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const rows = progress?.rows ?? report?.rows_written;
  return [
    time(created),
    rows !== undefined && counted(rows, "row"),
    report?.rows_rejected > 0 && `${report.rows_rejected.toLocaleString("en")} set aside`,
    attempts > 1 && `attempt ${attempts}`,
    retry_at && "will be tried again",
  ]
    .filter(Boolean)
    .join(" · ");
}

function redraw(item, job) {
  const hadFocus = item.contains(document.activeElement);
  const notes = job.report?.notes ?? [];
  const parts = [
    element("strong", {}, titleOf(job)),
    element("span", { class: `state ${job.state}` }, job.state),
    element("p", { class: "facts quiet" }),
    job.state === "running" && element("progress", { "aria-label": `Progress: ${titleOf(job)}` }),
    job.problem && job.state !== "cancelled" && problemBox(job.problem),
    notes.length > 0 &&
      element(
        "details",
        {},
        element("summary", {}, counted(notes.length, "note")),
        element("ul", { class: "notes" }, noteItems(notes)),
      ),
    element("div", { class: "actions" }, actionsOf(job)),
  ];
  item.replaceChildren(...parts.filter(Boolean));
  if (hadFocus) item.focus();
}

/** An item is left in place while only its progress changes, so that it keeps the focus. */
function itemOf(job) {
  const known = drawn.get(job.id) ?? { item: element("li", { tabindex: -1 }) };
  const settled = JSON.stringify({ ...job, progress: null, title: titleOf(job) });
  if (known.settled !== settled) redraw(known.item, job);
  drawn.set(job.id, { item: known.item, settled });
  known.item.querySelector(".facts").textContent = factsOf(job);
  if (job.progress?.fraction)
    known.item.querySelector("progress")?.setAttribute("value", job.progress.fraction);
  return known.item;
}

function showJobs(jobs) {
  const list = byId("job-list");
  for (const [id, { item }] of drawn) {
    if (jobs.some((job) => job.id === id)) continue;
    if (item.contains(document.activeElement)) byId("jobs-title").focus();
    item.remove();
    drawn.delete(id);
  }
  for (const [at, item] of jobs.map(itemOf).entries())
    if (list.children[at] !== item) list.insertBefore(item, list.children[at] ?? null);
  byId("no-jobs").textContent = jobs.length
    ? ""
    : "None yet. A job goes on when this page is closed, and keeps its result.";
  byId("newer-jobs").hidden = !cursors.length;
  byId("older-jobs").hidden = !nextCursor;
}

async function refresh() {
  const mine = ++round;
  clearTimeout(timer);
  if (document.hidden) return;
  let delay = IDLE_MILLISECONDS;
  try {
    const cursor = cursors.length ? `&cursor=${cursors.at(-1)}` : "";
    const page = await ask("GET", `v1/jobs?limit=${PAGE_SIZE}${cursor}`);
    if (mine !== round) return;
    nextCursor = page.next_cursor;
    showJobs(page.jobs);
    if (page.jobs.some((job) => !job.finished)) delay = BUSY_MILLISECONDS;
  } catch (problem) {
    if (mine !== round || problem.status === 401) return;
    byId("no-jobs").textContent = `This list is out of date. ${problem.detail ?? problem.message}`;
  }
  timer = setTimeout(refresh, delay);
}

function turnTo(newCursors) {
  cursors = newCursors;
  byId("jobs-title").focus();
  refresh();
}

export function showNewestJobs(id, upload) {
  ownUploads.set(id, { name: upload.name, stem: upload.stem });
  turnTo([]);
}

export function startJobs(knownFormats, access) {
  formats = knownFormats;
  mayWrite = access.writes;
  byId("jobs").hidden = !access.jobs;
  if (!access.jobs) return;
  byId("older-jobs").addEventListener("click", () => turnTo([...cursors, nextCursor]));
  byId("newer-jobs").addEventListener("click", () => turnTo(cursors.slice(0, -1)));
  document.addEventListener("visibilitychange", refresh);
  refresh();
}
