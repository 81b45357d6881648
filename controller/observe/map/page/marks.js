/* What the colours mean, in each mode. */

const theme = getComputedStyle(document.documentElement);
const COLOUR = Object.fromEntries(
  [
    "ground",
    "card",
    "rule",
    "text",
    "faint",
    "tile",
    "host",
    "link",
    "accent",
    "fine",
    "warning",
    "error",
    "held",
    "idle",
    "light",
  ].map(name => [name, theme.getPropertyValue("--" + name).trim()]),
);
const EXCESS_COLOURS = ["#62c98a", "#e3d24b", "#ff8a3d"];
const MARKED_BY_LOAD = 60;
const TONES = ["", "warning", "error"];

const severityColour = severity => COLOUR[TONES[severity]] || null;

/* Of a link, a port or a node. */
function severityIn(mode, { drift, health = 0 }) {
  return { faults: Math.max(drift, health), drift, health, load: 0 }[mode];
}

/*
 * Routes spread evenly, so a scale from 0 paints every link alike. Each link is held against the usual one, the median,
 * between the same two tiers. Returns the loaded links by their load, and those above the usual by their excess.
 */
function rankLoads({ links }) {
  const busiest = links.filter(link => link.trunk && link.load).sort((a, b) => b.load - a.load);
  const levels = new Map();
  for (const link of busiest) {
    const level = link.ends[0].node.tier + link.ends[1].node.tier;
    if (!levels.has(level)) levels.set(level, []);
    levels.get(level).push(link);
  }
  for (const peers of levels.values()) {
    for (const link of peers) link.excess = link.load / peers[peers.length >> 1].load - 1;
  }
  const unusual = busiest.filter(link => link.excess > 0).sort((a, b) => b.excess - a.excess);
  return { busiest, unusual, peakExcess: unusual[0]?.excess || 0, marked: new Set(unusual.slice(0, MARKED_BY_LOAD)) };
}

const excessText = excess => `+${Number((100 * excess).toPrecision(2))}%`;

function loadColour(link, { peakExcess }) {
  if (!link.load) return COLOUR.idle;
  if (link.excess <= 0) return link.excess ? COLOUR.light : COLOUR.link;
  return EXCESS_COLOURS[Math.ceil((link.excess / peakExcess) * EXCESS_COLOURS.length) - 1];
}

/* The colour of a link that stands out, or null. */
function markOf(link, { loads }) {
  if (view.mode === "load" && loads.marked.has(link)) return loadColour(link, loads);
  return severityColour(severityIn(view.mode, link)) || (link.use ? COLOUR.held : null);
}

/* The colour of the one line that stands for these links. */
function bundleColour(links, { loads, crossed }) {
  if (crossed) return links.some(link => crossed.has(link)) ? COLOUR.accent : COLOUR.rule;
  if (view.mode !== "load") return links.some(link => link.active) ? COLOUR.link : COLOUR.idle;
  return loadColour([...links].sort((a, b) => a.load - b.load)[links.length >> 1], loads);
}

const whyNoLoad = ({ about }) =>
  about.cabling_only ? "The routes are unknown." : "No route between hosts crosses a link between switches.";

function loadLegend({ model, loads: { busiest, peakExcess } }) {
  if (!busiest.length) return [[null, whyNoLoad(model)]];
  return [
    [null, "Host pairs on a link, against the usual for its tier:"],
    [COLOUR.idle, "none"],
    [COLOUR.light, "fewer"],
    [COLOUR.link, "usual"],
    ...(peakExcess
      ? EXCESS_COLOURS.map((colour, i) => [colour, "to " + excessText((peakExcess * (i + 1)) / EXCESS_COLOURS.length)])
      : []),
  ];
}

/* Pairs of a colour, or null, and its meaning. */
function legendOf(scene) {
  const { about } = scene.model;
  const common = [
    [COLOUR.held, "out of service"],
    [COLOUR.idle, "not active"],
  ];
  if (view.list === "timeline") common.push([COLOUR.fine, "came back"]);
  const plain = [COLOUR.link, about.cabling_only ? "cabled" : "active"];
  if (scene.crossed)
    return [
      [COLOUR.accent, "these hosts and their routes"],
      [COLOUR.error, "the first cause"],
      [COLOUR.warning, "other causes"],
    ];
  if (view.mode === "load") return loadLegend(scene);
  if (view.mode === "drift" || (view.mode === "faults" && !about.health))
    return [plain, [COLOUR.error, "drift"], [COLOUR.warning, "warning"], ...common];
  if (view.mode === "faults")
    return [
      plain,
      [COLOUR.error, "drift, or over a threshold"],
      [COLOUR.warning, "warning, errors or congestion"],
      ...common,
    ];
  if (!about.health) return [[null, "No counters were read."]];
  return [
    [COLOUR.link, "no errors seen"],
    [COLOUR.warning, "errors, or congestion"],
    [COLOUR.error, "over a threshold"],
    ...common,
  ];
}
