/* What surrounds the picture: the counts, the verdict, the banner, the legend, and the choices of mode and span. */

const MODE_TITLES = { faults: "All faults", drift: "Drift", health: "Health", load: "Route load" };

/* Its tone and text. */
function verdictOf({ about }) {
  const [errors, warnings] = ["error", "warning"].map(
    severity => about.findings.filter(each => each.severity === severity).length,
  );
  const faults = joined([errors && count(errors, "error"), warnings && count(warnings, "warning")], ", ");
  if (contact.trouble) return ["error", contact.trouble];
  if (faults) return [errors ? "error" : "warning", (about.without.length ? "Would have " : "") + faults];
  return about.file
    ? ["fine", "No drift" + (about.cabling_only ? " in the cabling" : "")]
    : ["", "Not checked against a file"];
}

/* Whatever is not the fabric as it is now says so. */
function bannerOf({ about }) {
  const routes = about.planned
    ? "Routes and partitions are as the file would make them."
    : about.cabling_only
      ? ""
      : "Routes are as installed now.";
  const doubt = contact.heard ? `may have changed since ${timeText(contact.heard)}` : "may not be as it is shown";
  if (contact.trouble) return ["error", `Out of date: the fabric ${doubt}.`];
  if (about.without.length)
    return ["held", `What-if: without ${about.without.join(", ")}. This is a simulation, not an outage. ${routes}`];
  return about.planned ? ["held", `Planned: this fabric is simulated from its file. ${routes}`] : ["", ""];
}

function showToned(target, [tone, text]) {
  Object.assign(target, { className: tone, hidden: !text });
  showText(target, text);
}

function censusOf({ nodes, links, about }) {
  const of = kind => nodes.filter(node => node.kind === kind && !node.absent).length;
  return joined([
    count(of("host"), "host"),
    count(of("switch"), "switch", "switches"),
    count(links.length, "link"),
    !contact.trouble && about.live,
    about.cabling_only && "only the cabling is known",
  ]);
}

function showHeader(model) {
  const { about } = model;
  showText(byId("census"), censusOf(model));
  showToned(byId("verdict"), verdictOf(model));
  showToned(byId("banner"), bannerOf(model));
  showText(byId("stamp"), joined([about.file, zonedFormat.format(contact.heard || about.made * 1000)]));
  document.body.classList.toggle("stale", Boolean(contact.trouble));
  document.title = joined(
    [contact.trouble ? "Out of date" : about.without.length > 0 && "What-if", "Fabric map"],
    ": ",
  );
}

function showControls(scene) {
  const listFor = mode =>
    mode === "load" ? "busiest" : ["busiest", "explain"].includes(view.list) ? "findings" : view.list;
  const swatch = colour => shape("svg", "", shape("rect", { width: "100%", height: "100%", fill: colour }));
  patch(
    byId("modes"),
    MODES.map(mode =>
      choice(mode, MODE_TITLES[mode], mode === view.mode && !scene.crossed, { mode, list: listFor(mode) }),
    ),
  );
  patch(
    byId("spans"),
    Object.keys(SPAN_SECONDS).map(span => choice(span, span, span === view.span, { span })),
  );
  patch(
    byId("legend"),
    legendOf(scene).map(([colour, text]) => element("span", "", colour && swatch(colour), text)),
  );
  byId("history").hidden = !hasHistory(scene.model);
}
