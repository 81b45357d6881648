/* The lists of partitions, and of what the search has found. */

const partitionTitle = ({ name, pkey }) => joined([name, pkeyText(pkey)], " ");
const searchFor = text => ({ search: text, list: "results" });
const searchForPartition = ({ name, pkey }) => searchFor(/^[^\s"]+$/.test(name) ? name : pkeyText(pkey));

/* "8 hosts: 2 full, 6 limited" */
function membersText(members) {
  const hosts = members.filter(({ node }) => !node.isSwitch);
  const full = hosts.filter(member => member.full).length;
  const limited = hosts.length - full;
  const switches = members.length - hosts.length;
  const kinds = joined([full && `${digits(full)} full`, limited && `${digits(limited)} limited`], ", ");
  return (
    joined([count(hosts.length, "host"), kinds], ": ") + (switches ? `; ${count(switches, "switch", "switches")}` : "")
  );
}

function partitionRow(partition) {
  const nodes = new Map();
  for (const { port, full } of partition.members)
    nodes.set(port.node, { node: port.node, full: full || nodes.get(port.node)?.full });
  return row({
    title: partition.name || "not in the file",
    tag: pkeyText(partition.pkey),
    key: partition.pkey,
    lines: [membersText([...nodes.values()])],
    change: searchForPartition(partition),
  });
}

function partitionsList({ model: { partitions, about } }) {
  if (about.cabling_only) return [heading("Partitions"), note("Only the cabling is known.")];
  return [heading(count(partitions.length, "partition")), ...rows("partitions", partitions, partitionRow)];
}

function resultRow(scene, spot) {
  const { node, port, full } = spot;
  const membership = full === undefined ? "" : full ? "full" : "limited";
  return spotRow(scene, spot, {
    tone: TONES[Math.max(node.drift, port ? severityIn("faults", port) : 0)],
    title: spotName(spot),
    tag: node.absent ? "absent" : membership || node.kind,
    lines: [joined([node.guid, port && farEnd(port) && `${node.isSwitch ? "to" : "on"} ${portName(farEnd(port))}`])],
  });
}

function resultsList(scene) {
  const { spots, partition, similar, byText } = scene.found;
  const text = view.search.trim();
  const toExplain = partition && { hosts: "partition:" + pkeyText(partition.pkey), list: "explain" };
  const byTextTitle = `${count(byText, "node has", "nodes have")} “${text}” in a name or role`;
  return [
    heading(count(spots.length, "match", "matches")),
    partition && note(`Partition ${partitionTitle(partition)} · ${membersText(spots)}`),
    partition && scene.model.about.live && button("link", "explain", toExplain, "Explain why it is slow"),
    byText > 0 && button("link", "by text", searchFor(`"${text}"`), byTextTitle),
    ...rows("results " + text, spots, spot => resultRow(scene, spot)),
    ...titled(`Partitions with “${text}” in their names`, rows("similar", similar, partitionRow)),
  ];
}
