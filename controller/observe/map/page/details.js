/* All that is known of the chosen node, and of the link at its chosen port. */

const FIRST_EVENTS = 5;

const reasonsAt = port => [...new Set(endsAt(port).flatMap(end => [...end.reasons, ...end.node.reasons]))];

/* What is true of a link is said from either end. */
function linkLines(port) {
  const { peer, expected, lostAt } = port;
  return [
    port.state,
    ...reasonsAt(port).map(reasonText),
    port.link?.load && `${count(port.load, "host pair")} out, ${digits(peer.load)} in`,
    ...[port, peer].map(end => end?.counters && `At ${portName(end)}: ${end.counters}`),
    ...[port, peer].map(end => end?.waits && `At ${portName(end)}: ${end.waits}`),
    expected &&
      (lostAt ? `Led to ${portName(expected)} until ${timeText(lostAt)}` : `Should lead to ${portName(expected)}`),
  ];
}

/* The chosen port's row leads across its cable, and another's to that port. */
function portRow(port, isChosenPort) {
  const far = farEnd(port);
  const to = isChosenPort && far ? far : port;
  return row({
    tone: TONES[severityIn("faults", port)] || (port.use ? "held" : ""),
    title: port.peer ? `${port.number} → ${portName(port.peer)}` : `Port ${port.number}`,
    tag: joined([port.use, port.label], ", "),
    lines: linkLines(port),
    isChosen: isChosenPort,
    key: isChosenPort ? "link" : port.number,
    change: choiceOf({ node: to.node, port: to }),
  });
}

function addressLines(port) {
  const chips = port.memberships.map(({ partition, full }) =>
    button(
      "chip",
      partition.pkey,
      searchForPartition(partition),
      `${partitionTitle(partition)}, ${full ? "full" : "limited"}`,
    ),
  );
  return [
    heading(`Port ${port.number}: ${port.lid ? "LID " + port.lid : "no LID known"}`),
    note(port.guid),
    element("p", "", ...chips),
  ];
}

function portsSection({ node, port }) {
  const external = node.ports.filter(each => each.number);
  const used = external.filter(each => each.state !== "Down" || each.drift || each.use || each.expected);
  const free = external.length - used.length;
  const worstFirst = (a, b) => severityIn("faults", b) - severityIn("faults", a) || a.number - b.number;
  const others = used
    .filter(each => each !== port)
    .sort(worstFirst)
    .map(each => portRow(each, false));
  return titled(count(used.length, "link") + (free ? `, ${count(free, "free port")}` : ""), others);
}

/* Those of the chosen link come first. */
function findingsSection(node, ends) {
  const isHere = finding => ends.includes(finding.spot?.port);
  const findings = [...node.findings].sort((a, b) => isHere(b) - isHere(a));
  const makeRow = finding => findingRow({ chosen: null }, finding);
  return titled("Its findings", rows("findings of " + node.name, findings, makeRow));
}

function nodeDetails(scene, spot) {
  const { node, port } = spot;
  const ends = port ? endsAt(port) : [];
  const events = eventsAt(scene, spot);
  const absence = node.lostAt ? `Out of reach since ${timeText(node.lostAt)}` : "Declared, but not found in the fabric";
  return [
    note(joined([node.role, node.kind, node.guid])),
    note(node.description && `Calls itself “${node.description}”`),
    node.absent && element("p", "absence", absence),
    ...(port ? [] : node.reasons.map(reason => note(reasonText(reason)))),
    ...(port ? [heading("Link"), portRow(port, true), ...plotsOf(scene.model, ends, events)] : []),
    ...findingsSection(node, ends),
    ...titled(`Its events in ${view.span}`, rows("events of " + node.name, events, eventRow, FIRST_EVENTS)),
    ...node.ports.filter(each => each.guid).flatMap(addressLines),
    ...portsSection(spot),
  ];
}

function showDetails(scene) {
  const { chosen } = scene;
  const title = element("h2", "", view.node, button("", "close", choiceOf(null), "Close"));
  const body = chosen ? nodeDetails(scene, chosen) : [note("No node of this name is in the fabric now.")];
  showPane(byId("details"), `${view.node}:${view.port}`, view.node ? [title, ...body] : null);
  showText(byId("spoken"), chosen ? spotName(chosen) : "");
}
