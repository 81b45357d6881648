/*
 * All that the reader has chosen. Only changeView() changes it, and the page is drawn from it and from the data.
 * It holds names, never objects of the model, so it outlives the data, and most of it is kept in the address.
 */

const LISTS = ["findings", "timeline", "partitions", "busiest", "explain", "results"];
const MODES = ["faults", "drift", "health", "load"];
const SPAN_SECONDS = { "1h": 3600, "1d": 86400, "7d": 7 * 86400, "30d": 30 * 86400 };
const ADDRESS_DELAY_MS = 300; // browsers limit how often a page may rewrite its address

const FIRST_VIEW = {
  node: "",
  port: 0, // the chosen spot
  event: "", // the chosen event's key
  routine: "", // "shown" if the timeline has every event
  search: "",
  hosts: "", // to explain
  list: "findings",
  mode: "faults",
  span: "1d", // of the timeline, the plots and the explanation
  camera: null, // as in camera.js; null fits the whole picture
};

/* `rows` has the length of each list that has been opened further. */
const view = { ...FIRST_VIEW, rows: {} };

const choiceOf = spot => ({ node: spot?.node.name || "", port: spot?.port?.number || 0, event: "" });

function addressOf({ camera, ...rest }) {
  const fields = Object.keys(FIRST_VIEW)
    .filter(name => rest[name] && rest[name] !== FIRST_VIEW[name])
    .map(name => [name, rest[name]]);
  if (camera) fields.push(["at", `${camera.x.toFixed(1)}_${camera.y.toFixed(1)}_${camera.scale.toPrecision(4)}`]);
  return "#" + new URLSearchParams(fields);
}

/* What makes no sense is taken as not given. */
function viewOf(address) {
  const fields = new URLSearchParams(address.slice(1));
  const text = name => fields.get(name) || "";
  const oneOf = (name, values) => (values.includes(text(name)) ? text(name) : FIRST_VIEW[name]);
  const [x, y, scale] = text("at").split("_").map(Number);
  return {
    node: text("node"),
    port: Number(text("port")) || 0,
    event: text("event"),
    routine: text("routine"),
    search: text("search"),
    hosts: text("hosts"),
    list: oneOf("list", LISTS),
    mode: oneOf("mode", MODES),
    span: oneOf("span", Object.keys(SPAN_SECONDS)),
    camera: Number.isFinite(x + y + scale) && scale >= LEAST_ZOOM ? { x, y, scale: Math.min(scale, MOST_ZOOM) } : null,
  };
}

let addressTimer = 0;

/* A `step` is one that the browser's Back button undoes. */
function changeView(change, { step = false } = {}) {
  const before = addressOf(view);
  Object.assign(view, change);
  clearTimeout(addressTimer);
  if (step && addressOf(view) !== before) {
    history.replaceState(null, "", before);
    history.pushState(null, "", addressOf(view));
  } else {
    addressTimer = setTimeout(() => history.replaceState(null, "", addressOf(view)), ADDRESS_DELAY_MS);
  }
  dispatchEvent(new CustomEvent("viewchange", { detail: change }));
}

/* What an address does not hold is kept over a reload of the same tab. A browser may refuse a page its storage. */
function keepPlace() {
  const scrolls = [...document.querySelectorAll(".pane")].map(pane => pane.scrollTop);
  const { id, dataset } = document.activeElement;
  const place = {
    view,
    scrolls,
    focus: id,
    focusKey: dataset.key,
    focusPane: document.activeElement.closest(".pane")?.id,
  };
  try {
    sessionStorage.setItem(location.pathname, JSON.stringify(place));
  } catch {
    /* then only the address is kept */
  }
}

function recallPlace() {
  try {
    return performance.getEntriesByType("navigation")[0].type === "reload"
      ? JSON.parse(sessionStorage.getItem(location.pathname))
      : null;
  } catch {
    return null;
  }
}

function returnToPlace({ scrolls, focus, focusKey, focusPane }) {
  const rows = focusPane && focusKey ? [...byId(focusPane).querySelectorAll("[data-key]")] : [];
  (rows.find(each => each.dataset.key === focusKey) || byId(focus))?.focus({ preventScroll: true });
  document.querySelectorAll(".pane").forEach((pane, i) => {
    pane.scrollTop = scrolls[i];
  });
}

/* The lists of a live page fill as the daemon answers, so the place is returned to until the reader takes over. */
function holdPlace(place) {
  const untouched = new AbortController();
  returnToPlace(place);
  addEventListener("news", () => returnToPlace(place), { signal: untouched.signal });
  for (const type of ["pointerdown", "keydown", "wheel"])
    addEventListener(type, () => untouched.abort(), { passive: true });
}
