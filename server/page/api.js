// Calls of the daemon. A failure rejects with a problem document.
import { counted, element, sized } from "./dom.js";

const TOKEN_KEY = "into-token";
const POLL_MILLISECONDS = 400;

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (text) => sessionStorage.setItem(TOKEN_KEY, text),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

const authorization = () => (token.get() ? { Authorization: `Bearer ${token.get()}` } : {});

/** The value of Into-Request. A header holds only ASCII. */
export const requestHeader = (request) =>
  JSON.stringify(request).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

async function problemOf(call) {
  if (call.status === 401) dispatchEvent(new Event("unauthorized"));
  if (call.getResponseHeader("Content-Type") === "application/problem+json")
    return JSON.parse(await call.response.text());
  return { status: call.status, title: "Not the daemon's answer", detail: `HTTP ${call.status}` };
}

const BROKEN_OFF = {
  title: "The transfer broke off",
  detail: "The daemon cannot be reached, or the browser has no room for the answer.",
  hint: "Nothing was saved. Try again; for a very large result, use the command.",
};

/**
 * Gives the whole body as a Blob, or rejects: a body short of its Content-Length is an error.
 * Unlike fetch(), XMLHttpRequest tells of an upload's progress.
 */
export function send(method, path, { body, headers, signal, sending, receiving } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const call = new XMLHttpRequest();
    call.open(method, path);
    call.responseType = "blob";
    for (const [name, value] of Object.entries({ ...authorization(), ...headers }))
      call.setRequestHeader(name, value);
    call.upload.onprogress = sending;
    call.onprogress = receiving;
    call.onerror = () => reject(BROKEN_OFF);
    call.onabort = () => reject(signal?.reason ?? BROKEN_OFF);
    call.onload = () => {
      if (!call.response) reject(BROKEN_OFF);
      else if (call.status < 400) resolve(call.response);
      else problemOf(call).then(reject, reject);
    };
    signal?.addEventListener("abort", () => call.abort());
    call.send(body);
  });
}

export async function ask(method, path, details = {}) {
  const answer = JSON.parse(await (await send(method, path, details)).text());
  details.signal?.throwIfAborted();
  return answer;
}

/** For when the tab closes, which ends any other call. */
export function discard(path) {
  fetch(path, { method: "DELETE", headers: authorization(), keepalive: true }).catch(() => {});
}

/** A listener for `sending` or `receiving`. */
export const transferring = (verb, tell) => (event) =>
  tell(
    `${verb} ${sized(event.loaded)} of ${sized(event.total)}`,
    event.loaded / (event.total || 1),
  );

/** Posts a request that may take long, and tells of its rows meanwhile. */
export async function askWithProgress(path, verb, { tell, headers, ...details }) {
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  let waiting = true;
  const show = ({ running, rows, fraction }) =>
    waiting &&
    tell(running ? `${verb}: ${counted(rows, "row")}` : "Waiting for a worker", fraction);
  // The request may end just before a poll arrives, so a poll's failure says nothing.
  const poll = () => ask("GET", `v1/requests/${id}`).then(show, () => {});
  const timer = setInterval(poll, POLL_MILLISECONDS);
  tell(verb);
  try {
    return await ask("POST", path, { ...details, headers: { ...headers, "X-Request-Id": id } });
  } finally {
    waiting = false;
    clearInterval(timer);
  }
}

/** A plain link could not carry the token. The file is saved only once all of it is here. */
export async function download(path, name, { signal, tell }) {
  tell("Receiving");
  const blob = await send("GET", path, { signal, receiving: transferring("Receiving", tell) });
  // With its own type, a result in HTML could be opened as a page of this origin.
  const href = URL.createObjectURL(blob.slice(0, blob.size, "application/octet-stream"));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return blob.size;
}
