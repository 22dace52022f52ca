// The graph: formats and stores in two columns, and between them the forms that rows pass through.
import { byId, counted, element, shape } from "./dom.js";

const IS_NARROW = innerWidth < 600;
const WIDTH = IS_NARROW ? 400 : 760;
const ROW_HEIGHT = 22;
const NODE = { width: IS_NARROW ? 80 : 96, height: 19 };
const HUB = { width: IS_NARROW ? 84 : 104, height: 34 };
const MARGIN = 6;
const HINT = "Point at a node to see its edges, with their costs in nanoseconds a value.";
const svg = byId("graph");
const places = new Map();
const overlay = shape("g", { "aria-hidden": "true" });
let graph;

const touches = (edge, name) => edge.from === name || edge.to === name;
const otherEnd = (edge, name) => (edge.from === name ? edge.to : edge.from);

/** Each is the side, the heading and the nodes. Those that share a hub stand together. */
function groupsOf(nodes) {
  const isText = ({ name }) =>
    graph.edges.some((edge) => touches(edge, name) && touches(edge, "fields"));
  const ofKind = (kind) => nodes.filter((node) => node.kind === kind);
  return [
    [0, "Text and sheets", ofKind("format").filter(isText)],
    [0, "Compression", ofKind("compression")],
    [0, "Remote files", ofKind("remote")],
    [1, "Stores", ofKind("store")],
    [1, "Binary formats", ofKind("format").filter((node) => !isText(node))],
  ].filter(([, , members]) => members.length);
}

/** Fills `places` for the two columns, and gives the headings and the height. */
function placeColumns() {
  const rows = [0, 0];
  const headings = [];
  for (const [side, title, members] of groupsOf(graph.nodes)) {
    const x = side ? WIDTH - MARGIN - NODE.width / 2 : MARGIN + NODE.width / 2;
    const next = (step) => (rows[side] += step) * ROW_HEIGHT - ROW_HEIGHT / 2;
    const y = next(rows[side] ? 1.3 : 1) + 4;
    const anchor = side ? "end" : "start";
    const edge = side ? WIDTH - MARGIN : MARGIN;
    headings.push(shape("text", { class: "heading", x: edge, y, "text-anchor": anchor }, title));
    for (const node of members) places.set(node.name, { ...NODE, node, x, y: next(1), side });
  }
  return { headings, height: Math.max(...rows) * ROW_HEIGHT + MARGIN };
}

/** The hubs stand down the middle. The two that an edge joins are neighbours. */
function placeHubs(height) {
  const bytes = { name: "bytes", summary: "any format's bytes, beneath a compression or far away" };
  const rank = ({ name }) => ["fields", "batches", "bytes"].indexOf(name);
  const hubs = [...graph.nodes, bytes].filter(({ name }) => !places.has(name));
  hubs.sort((one, other) => rank(one) - rank(other));
  for (const [at, node] of hubs.entries()) {
    const y = (height * (at + 0.35)) / hubs.length;
    places.set(node.name, { ...HUB, node, x: WIDTH / 2, y });
  }
}

/** The four points of a cubic curve. `shift` moves it down, off another between the same nodes. */
function curveOf({ from, to }, shift = 0) {
  const [one, other] = [places.get(from), places.get(to)];
  const joinsHubs = one.side === undefined && other.side === undefined;
  if (joinsHubs) {
    const down = Math.sign(other.y - one.y);
    const [start, end] = [one.y + (down * one.height) / 2, other.y - (down * other.height) / 2];
    return [start, start, end, end].map((y, at) => [one.x, at % 3 ? (start + end) / 2 : y]);
  }
  const port = (place, towards, lift) => {
    const inward = Math.sign(towards.x - place.x || WIDTH / 2 - place.x);
    const x = place.x + (inward * place.width) / 2;
    const reach = from === to ? 36 : (Math.abs(one.x - other.x) || WIDTH / 3) / 4;
    return [
      [x, place.y + lift],
      [x + inward * reach, place.y + lift + shift * 4],
    ];
  };
  // Edges leave a node above its middle, and arrive below it.
  return [...port(one, other, shift - 3), ...port(other, one, shift + 3).reverse()];
}

const pathOf = ([start, ...rest], attributes) =>
  shape("path", { d: `M${start} C${rest.join(" ")}`, ...attributes });

function pointAt(curve, share) {
  const rest = 1 - share;
  const weights = [rest ** 3, 3 * rest ** 2 * share, 3 * rest * share ** 2, share ** 3];
  return [0, 1].map((axis) => curve.reduce((sum, point, at) => sum + point[axis] * weights[at], 0));
}

function markedEdge(edge, kind, sign, shift) {
  const curve = curveOf(edge, shift);
  const [x, y] = pointAt(curve, shift ? 0.7 : 0.4);
  return shape(
    "g",
    { class: kind, "data-edge": edge.edge },
    pathOf(curve, { "marker-end": `url(#${kind}-arrow)` }),
    shape("circle", { cx: x, cy: y, r: 9 }),
    shape("text", { x, y }, sign),
  );
}

function describe({ name, summary }) {
  const cost = ({ edge, cost, unavailable }) =>
    `${edge} ${unavailable ? "is not installed" : cost}`;
  const edges = graph.edges.filter((edge) => touches(edge, name));
  const listed = edges.length > 8 ? counted(edges.length, "edge") : edges.map(cost).join(", ");
  return `${name}: ${summary}. ${listed}`;
}

function point(node) {
  byId("node-caption").textContent = node ? describe(node) : HINT;
  for (const path of svg.querySelectorAll(".edge"))
    path.classList.toggle("near", Boolean(node) && touches(path.dataset, node.name));
}

function nodeShape({ node, x, y, width, height, side }, at) {
  return shape(
    "g",
    {
      class: side === undefined ? "node hub" : "node",
      "data-name": node.name,
      role: "img",
      "aria-label": describe(node),
      tabindex: at ? -1 : 0,
      pointerenter: () => point(node),
      pointerleave: () => point(),
    },
    shape("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: height / 3.5 }),
    shape("text", { x, y }, node.name),
  );
}

/** The nodes are one stop for the Tab key. */
function moveFocus(event) {
  const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
  const nodes = [...svg.querySelectorAll(".node")];
  if (!step) return;
  event.preventDefault();
  const next = nodes.at((nodes.indexOf(event.target) + step) % nodes.length);
  for (const node of nodes) node.setAttribute("tabindex", node === next ? 0 : -1);
  next.focus();
}

function arrow(kind) {
  const attributes = { viewBox: "0 0 8 8", refX: 6.5, refY: 4, markerWidth: 4, markerHeight: 4 };
  return shape(
    "marker",
    { id: `${kind}-arrow`, orient: "auto", ...attributes },
    shape("path", { d: "M0 0 8 4 0 8z" }),
  );
}

export function drawGraph(known) {
  graph = known;
  const { headings, height } = placeColumns();
  placeHubs(height);
  const line = (edge) =>
    pathOf(curveOf(edge), { class: "edge", "data-from": edge.from, "data-to": edge.to });
  svg.setAttribute("viewBox", `0 0 ${WIDTH} ${height}`);
  svg.append(
    shape("defs", {}, arrow("taken"), arrow("declined")),
    shape("g", { "aria-hidden": "true" }, headings, graph.edges.map(line)),
    overlay,
    ...[...places.values()].map(nodeShape),
  );
  const card = byId("route");
  svg.addEventListener("keydown", moveFocus);
  card.addEventListener("focusin", ({ target }) => point(places.get(target.dataset.name)?.node));
  card.addEventListener("focusout", () => point());
  point();
  showRoute();
}

function stepItem({ edge, from, to, cost }, at) {
  const stop = (name) => element("span", { class: "stop" }, name);
  const along = element("span", { class: "along" }, edge, element("small", {}, `${cost} ns`));
  return element("li", {}, !at && stop(from), along, stop(to));
}

/** Takes a report, or nothing for the bare graph. */
export function showRoute({ route = [], declined = [] } = {}, title = "The graph", caption) {
  const sizes = `${counted(graph.nodes.length, "node")} and ${counted(graph.edges.length, "edge")}`;
  byId("route-title").textContent = title;
  byId("route-caption").textContent = caption ?? `${sizes}. A conversion takes the cheapest route.`;
  byId("steps").replaceChildren(...route.map(stepItem));
  const reasonItem = ({ edge, reason }) =>
    element("li", {}, element("strong", {}, `${edge} declined: `), reason);
  byId("declined").replaceChildren(...declined.map(reasonItem));
  const refused = graph.edges.filter(({ edge }) => declined.some((each) => each.edge === edge));
  const isDrawn = ({ from, to }) => places.has(from) && places.has(to);
  overlay.replaceChildren(
    ...refused.map((edge) => markedEdge(edge, "declined", "×", 9)),
    ...route.flatMap((edge, at) => (isDrawn(edge) ? markedEdge(edge, "taken", `${at + 1}`) : [])),
  );
  for (const node of svg.querySelectorAll(".node"))
    node.classList.toggle(
      "on-route",
      route.some((edge) => touches(edge, node.dataset.name)),
    );
}
