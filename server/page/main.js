// Asks for the token if the daemon wants one, starts the parts, and takes the user's file.
import { ask, token } from "./api.js";
import { openFile, startConverting } from "./convert.js";
import { byId, problemBox } from "./dom.js";
import { Formats } from "./formats.js";
import { drawGraph } from "./graph.js";
import { startJobs } from "./jobs.js";

function askForToken() {
  if (!byId("sign-in").hidden) return;
  byId("token-problem").textContent = token.get() ? "The daemon does not take that token." : "";
  token.forget();
  byId("desk").hidden = byId("forget").hidden = true;
  byId("sign-in").hidden = false;
  byId("token").focus();
}

function takeDrop(event) {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const { files, items } = event.dataTransfer;
  if (!files.length || byId("desk").hidden) return;
  if (files.length === 1 && !items[0].webkitGetAsEntry()?.isDirectory) return take(files[0]);
  const problem = {
    title: "One file at a time",
    detail: "The page takes neither several files nor a folder.",
    hint: "The command does: into 'logs/*.csv' all.parquet",
  };
  byId("daemon-problem").replaceChildren(problemBox(problem));
}

function take(file) {
  byId("daemon-problem").replaceChildren();
  openFile(file);
}

function listen() {
  const picker = byId("file");
  for (const id of ["pick", "pick-again"]) byId(id).addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    if (picker.files.length) take(picker.files[0]);
    // Or choosing the same file again, after an edit, would be no change.
    picker.value = "";
  });
  addEventListener("dragover", (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", event.dataTransfer.types.includes("Files"));
  });
  addEventListener("dragleave", () => document.body.classList.remove("dragging"));
  addEventListener("drop", takeDrop);
  addEventListener("unauthorized", askForToken);
  byId("sign-in").addEventListener("submit", (event) => {
    event.preventDefault();
    token.set(byId("token").value.trim());
    location.reload();
  });
  byId("forget").addEventListener("click", () => {
    // The workspace is removed as the page is left, which still takes the token.
    addEventListener("pagehide", token.forget);
    location.reload();
  });
}

async function start() {
  const access = await ask("GET", "v1/access");
  const [graph, openapi] = await Promise.all([ask("GET", "v1/graph"), ask("GET", "openapi.json")]);
  const formats = new Formats(graph, openapi);
  byId("version").textContent = access.version + (access.writes ? "" : " · read-only");
  byId("forget").hidden = !token.get();
  drawGraph(graph);
  startConverting(formats, access);
  startJobs(formats, access);
  byId("desk").hidden = false;
}

listen();
start().catch((problem) => {
  if (problem.status !== 401) byId("daemon-problem").replaceChildren(problemBox(problem));
});
