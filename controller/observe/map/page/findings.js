/* The list of findings, and the rows that other lists share with it. */

const isChosen = (spot, { chosen }) =>
  Boolean(spot && chosen) &&
  (spot.port && chosen.port
    ? spot.port === chosen.port || spot.port === chosen.port.peer
    : spot.node === chosen.node && !spot.port);

/* A row that leads to a spot, if there is one. */
const spotRow = (scene, spot, fields) =>
  row({ change: spot && choiceOf(spot), isChosen: isChosen(spot, scene), ...fields });

function findingRow(scene, finding) {
  const title = finding.subject || "fabric";
  return spotRow(scene, finding.spot, {
    tone: finding.severity,
    title,
    tag: finding.kind,
    key: `${finding.kind} ${title}`,
    lines: [finding.message, finding.at],
  });
}

const reasonText = ({ state, by, why, since }) =>
  joined([`${capital(state)} by ${by}` + (since ? `, since ${timeText(since)}` : ""), why], ": ");
const spotName = ({ node, port }) => (port && (node.isSwitch || node.ports.length > 1) ? portName(port) : node.name);

function lostRow(scene, [here, there]) {
  const fields = { tone: "warning", title: linkName(here, there), tag: timeText(here.lostAt) };
  return spotRow(scene, spotOf(here.node, here.number), fields);
}

function reasonRow(scene, reason) {
  const fields = { tone: "held", title: spotName(reason.spot), tag: reason.state, lines: [reasonText(reason)] };
  return spotRow(scene, reason.spot, fields);
}

function findingsList(scene) {
  const { about, reasons, gaps } = scene.model;
  const lost = gaps.filter(([here, there]) => here.lostAt && !(here.node.absent && there.node.absent));
  const lostRows = rows("lost", lost, gap => lostRow(scene, gap));
  const reasonRows = rows("reasons", reasons, reason => reasonRow(scene, reason));
  const nothing = about.file
    ? `The ${about.cabling_only ? "cabling" : "fabric"} is as the file describes it.`
    : "With -f, the fabric is checked against its file.";
  return [
    heading(count(about.findings.length, "finding")),
    !about.findings.length && note(nothing),
    ...rows("findings", about.findings, finding => findingRow(scene, finding)),
    ...titled(`${count(lost.length, "link")} lost since this page was opened`, lostRows),
    ...titled(`${digits(reasons.length)} out of service`, reasonRows),
  ];
}
