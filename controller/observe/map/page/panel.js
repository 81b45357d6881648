/* The lists beside the picture. Text from the fabric only ever becomes a text node. */

const PAGE_OF_ROWS = 100;
const SEVERITY_CLASSES = ["", "warning", "error"];
const byId = id => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function button(className, action, ...children) {
  const made = element("button", className, ...children);
  made.addEventListener("click", action);
  return made;
}

function row(tone, title, tag, lines, action) {
  return button("row " + tone, action, element("span", "title", element("b", "", title), element("span", "tag", tag)),
    ...lines.filter(Boolean).map(line => element("span", "faint", line)));
}

/* The first rows, and a button for more. */
function rows(items, makeRow, from = 0) {
  const end = from + PAGE_OF_ROWS, made = items.slice(from, end).map(makeRow);
  if (items.length <= end) return made;
  const more = row("", `${count(items.length - end, "more", "more")}…`, "", [], () => more.replaceWith(...rows(items, makeRow, end)));
  return [...made, more];
}

const portName = port => `${port.node.name}:${port.number}` + (port.label ? ` (${port.label})` : "");

function findingRow(finding, choose) {
  return row(finding.severity, finding.subject || "fabric", finding.kind, [finding.message, finding.at],
    () => finding.node && choose({ node: finding.node, port: finding.port }));
}

function portRow(port, chosen, choose) {
  const { peer, expected } = port, tone = SEVERITY_CLASSES[Math.max(port.drift, port.health)] || (port.use ? "held" : "");
  const load = port.link?.load && `${count(port.load, "host pair")} out, ${peer.load.toLocaleString("en")} in`;
  return row(tone + (port === chosen.port ? " chosen" : ""), peer ? `${port.number} → ${portName(peer)}` : String(port.number),
    [port.use, port.label].filter(Boolean).join(", "), [port.state, load, port.counters, expected && `Should lead to ${expected.name}:${expected.number}`],
    () => choose(peer ? { node: peer.node, port: peer } : { node: port.node, port }));
}

function addressOf(port) {
  const chips = port.partitions.split("\n").filter(Boolean).map(partition => element("span", "chip", partition));
  return [element("h3", "", `Port ${port.number}: ${port.lid ? "LID " + port.lid : "no LID known"}`),
    element("p", "faint", port.guid), element("p", "", ...chips)];
}

function showDetails(chosen, choose) {
  const details = byId("details");
  details.hidden = !chosen;
  if (!chosen) return;
  const { node, port } = chosen, first = item => item === port || (port && (item.port === port || (port.link && item.port?.link === port.link))) ? 0 : 1;
  const ports = node.ports.filter(each => each.number && (each.state !== "Down" || each.drift || each.use || each.expected));
  const unused = node.ports.filter(each => each.number).length - ports.length;
  details.replaceChildren(
    element("h2", "", node.name, button("", () => choose(null), "Close")),
    element("p", "faint", [node.role, node.kind, node.guid].filter(Boolean).join(" · ")),
    element("p", "faint", node.description && `Calls itself “${node.description}”`),
    ...(node.findings.length ? [element("h3", "", "Its findings")] : []),
    ...rows([...node.findings].sort((a, b) => first(a) - first(b)), finding => findingRow(finding, choose)),
    ...node.ports.filter(each => each.guid).flatMap(addressOf),
    element("h3", "", count(ports.length, "link") + (unused ? `, ${count(unused, "free port")}` : "")),
    ...ports.sort((a, b) => first(a) - first(b)).map(each => portRow(each, chosen, choose)));
}

function showResults(query, matches, choose) {
  byId("results").hidden = !query.trim();
  byId("results").replaceChildren(element("h3", "", count(matches.length, "match", "matches")),
    ...rows(matches, node => row(SEVERITY_CLASSES[node.drift], node.name, node.kind, [node.guid], () => choose({ node }))));
}

function showFindings({ findings, file, cabling_only }, choose) {
  const nothing = file ? `The ${cabling_only ? "cabling" : "fabric"} is as the file describes it.` : "With -f, the fabric is checked against its file.";
  byId("findings").replaceChildren(element("h3", "", count(findings.length, "finding")),
    ...(findings.length ? rows(findings, finding => findingRow(finding, choose)) : [element("p", "faint", nothing)]));
}

function showVerdict(tone, text) {
  Object.assign(byId("verdict"), { className: tone, textContent: text });
}

function showSummary({ nodes, links, about }) {
  const of = kind => nodes.filter(node => node.kind === kind).length;
  const [errors, warnings] = ["error", "warning"].map(severity => about.findings.filter(each => each.severity === severity).length);
  const faults = [errors && count(errors, "error"), warnings && count(warnings, "warning")].filter(Boolean).join(", ");
  byId("census").textContent = [count(of("host"), "host"), count(of("switch"), "switch", "switches"),
    count(links.length, "link"), about.live, about.cabling_only && "only the cabling is known"].filter(Boolean).join(" · ");
  if (faults) showVerdict(errors ? "error" : "warning", faults);
  else showVerdict(about.file ? "fine" : "", about.file ? "No drift" + (about.cabling_only ? " in the cabling" : "") : "Not checked against a file");
  byId("stamp").textContent = [about.file, new Date(about.made * 1000).toLocaleString()].filter(Boolean).join(" · ");
}

function legendOf({ peakLoad, about }, mode) {
  const common = [[COLOUR.held, "out of service"], [COLOUR.idle, "not active"]];
  if (mode === "drift") return [[COLOUR.link, about.cabling_only ? "cabled" : "active"], [COLOUR.error, "drift"], [COLOUR.warning, "warning"], ...common];
  if (mode === "health" && !about.health) return [[null, "No counters were read."]];
  if (mode === "health") return [[COLOUR.link, "no errors seen"], [COLOUR.warning, "errors"], [COLOUR.error, "over a threshold"], ...common];
  if (about.cabling_only) return [[null, "The routes are unknown."]];
  if (!peakLoad) return [[null, "No route between hosts crosses a link between switches."]];
  return [[null, "Host pairs on the busiest cable, up to"],
    ...LOAD_COLOURS.map((colour, i) => [colour, Math.ceil(peakLoad * (i + 1) / LOAD_COLOURS.length).toLocaleString("en")])];
}

function showLegend(model, mode) {
  byId("legend").replaceChildren(...legendOf(model, mode).map(([colour, text]) => {
    const swatch = colour && element("i");
    if (swatch) swatch.style.background = colour;
    return element("span", "", swatch, text);
  }));
  for (const choice of byId("modes").children) choice.setAttribute("aria-pressed", choice.dataset.mode === mode);
}
