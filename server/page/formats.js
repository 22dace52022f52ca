// What the daemon says of its formats, so that a new one needs no change to the page.

export class Formats {
  constructor(graph, openapi) {
    this.nodes = graph.nodes;
    this.edges = graph.edges;
    this.options = openapi.components.schemas.Options.properties;
  }

  named(name) {
    return this.nodes.find((node) => node.name === name);
  }

  #works(name, end) {
    return this.edges.some((edge) => edge[end] === name && !edge.unavailable);
  }

  /** What is one file, known by its ending. Of the stores only SQLite is; pandas' has HDF5's. */
  #files(end) {
    const isFile = ({ name, kind, extensions }) =>
      (kind === "format" && extensions) || name === "sqlite" || name === "hdfstore";
    return this.nodes.filter((node) => isFile(node) && this.#works(node.name, end));
  }

  get readable() {
    return this.#files("from");
  }

  get writable() {
    return this.#files("to");
  }

  get compressions() {
    return this.nodes.filter(({ name, kind }) => kind === "compression" && this.#works(name, "to"));
  }

  extension(name) {
    return this.named(name)?.extensions?.split(" ")[0] ?? (name === "hdfstore" ? "h5" : name);
  }

  #ofEnding(ending) {
    return this.nodes.find((node) => node.extensions?.split(" ").includes(ending.toLowerCase()));
  }

  /** Splits `a.b.csv.gz` into `a.b` and `csv`. */
  #split(fileName) {
    const parts = fileName.split(".");
    while (parts.length > 1 && this.#ofEnding(parts.at(-1))?.kind === "compression") parts.pop();
    const ending = parts.length > 1 ? parts.pop() : "";
    return { stem: parts.join(".") || "table", ending };
  }

  stemOf(fileName) {
    return this.#split(fileName).stem;
  }

  /** The format that a file's name tells, if any. */
  ofFile(fileName) {
    return this.#ofEnding(this.#split(fileName).ending)?.name;
  }

  /** The ending, such as `csv.gz`, for what a route wrote. */
  endingOf(route = []) {
    const start = route.findLastIndex(({ from }) => this.named(from)?.kind === "rows");
    const written = route.slice(start).map(({ to }) => this.extension(to));
    return written.join(".") || "bin";
  }

  compressesItself(format) {
    return format === "xlsx" || this.takes(format, "to-compression");
  }

  takes(format, option) {
    const owners = this.options[option]?.["x-formats"];
    return !owners || owners.includes(format);
  }
}
