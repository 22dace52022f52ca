// The user's file, sent once to a workspace so that it can be asked about many times.
import { ask, discard, send, transferring } from "./api.js";
import { sized } from "./dom.js";

export class Upload {
  #workspace;
  #mostBytes;
  #transfer;
  #stop;
  #tell;

  constructor(file, formats, mostBytes) {
    this.#mostBytes = mostBytes;
    this.file = file;
    // Patterns, `::` and a leading `@` mean something in a URI.
    this.name = file.name.replace(/[*?[\]{}:\\]|^[@-]/g, "_");
    this.stem = formats.stemOf(this.name);
  }

  get headers() {
    return { "Into-Workspace": this.#workspace ?? "none" };
  }

  url(path) {
    return `v1/workspaces/${this.#workspace}/${path.split("/").map(encodeURIComponent).join("/")}`;
  }

  /**
   * Call it before each use: a workspace ends when it is left alone, and with the daemon.
   * Callers share a transfer that is under way. Cancel ends it, but a change of options does not.
   */
  async ensure({ signal, tell }) {
    this.#tell = tell;
    this.#transfer ??= this.#send().finally(() => (this.#transfer = undefined));
    const cancel = () => signal.reason.name === "AbortError" || this.#stop.abort(signal.reason);
    signal.addEventListener("abort", cancel);
    await this.#transfer.finally(() => signal.removeEventListener("abort", cancel));
    signal.throwIfAborted();
  }

  async #send() {
    const { signal } = (this.#stop = new AbortController());
    if (this.file.size > this.#mostBytes) {
      const detail = `${this.file.name} is larger than this daemon's ${sized(this.#mostBytes)}.`;
      const hint = "Compress it, or start the daemon with a larger --max-upload.";
      throw { title: "Past a limit", status: 413, detail, hint };
    }
    if (this.#workspace && (await this.#isThere(signal))) return;
    this.#tell("Sending");
    this.#workspace ??= (await ask("POST", "v1/workspaces", { signal })).id;
    const sending = transferring("Sending", (...progress) => this.#tell(...progress));
    await send("PUT", this.url(this.name), { body: this.file, signal, sending });
  }

  async #isThere(signal) {
    try {
      const { files } = await ask("GET", `v1/workspaces/${this.#workspace}`, { signal });
      return files.some(({ path }) => path === this.name);
    } catch (problem) {
      if (problem.status !== 404) throw problem;
      this.#workspace = undefined;
      return false;
    }
  }

  discard() {
    this.#stop?.abort();
    if (this.#workspace) discard(`v1/workspaces/${this.#workspace}`);
    this.#workspace = undefined;
  }
}
