/* The list of the links that the routes load most. */

const TOP_LINKS = 10;

/* The end that the more pairs leave by. */
const busierSpot = ({ ends: [a, b] }) => (a.load >= b.load ? { node: a.node, port: a } : { node: b.node, port: b });

function loadRow(scene, link, rank) {
  const spot = busierSpot(link);
  const { port } = spot;
  return spotRow(scene, spot, {
    title: joined([rank, linkName(port, port.peer)], ". "),
    key: `${plainName(port)} ${Boolean(rank)}`,
    tag: link.excess > 0 ? excessText(link.excess) : "",
    tone: link.excess > 0 ? "warning" : "",
    lines: [`${count(port.load, "host pair")}, and ${digits(port.peer.load)} back`],
  });
}

/* Where a tier carries more by design, its links would hide one of another that has taken on a lost cable's share. */
function busiestList(scene) {
  const { busiest, unusual } = scene.loads;
  const hidden = busiest.slice(0, TOP_LINKS).includes(unusual[0]) ? [] : unusual;
  const hiddenRows = rows("unusual", hidden, link => loadRow(scene, link), TOP_LINKS);
  return [
    heading("Busiest links, by the routes"),
    !busiest.length && note(whyNoLoad(scene.model)),
    ...rows("busiest", busiest, (link, i) => loadRow(scene, link, i + 1), TOP_LINKS),
    ...titled("Most above the usual for their tier", hiddenRows),
  ];
}

function busiestPointers({ loads }) {
  return loads.busiest
    .slice(0, TOP_LINKS)
    .map((link, i) => ({ spot: busierSpot(link), colour: loadColour(link, loads), label: String(i + 1) }));
}
