"use strict";
/*
 * The data, as objects. On the wire:
 *   nodes         [[name, guid, kind, role, description], ports]
 *   a port        [number, peer node, peer port, link*, label*, use*, load], and on an endport [lid, guid, partitions*]
 *   absent        [node, port, far node, far port, far name, far is a switch] for declared cables that are not there
 *   about.words   the texts that the starred members are indexes of
 *   about.health  [node, port, over a threshold, counters], or null if none were read
 */

const byName = new Intl.Collator("en", { numeric: true }).compare;
const count = (n, one, many = one + "s") => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
const SEVERITY = { info: 0, warning: 1, error: 2 };

function readPort(node, [number, peerNode, peerNumber, state, label, use, load, lid, guid, partitions], words) {
  return {
    node, number, peerNode, peerNumber, load, lid, guid, state: words[state], label: words[label], use: words[use],
    partitions: words[partitions] || "", peer: null, link: null, drift: 0, health: 0, counters: "",
  };
}

function readNode([[name, guid, kind, role, description], ports], words) {
  const node = { name, guid, kind, role, description, isSwitch: kind === "switch", findings: [], drift: 0, hosts: [] };
  node.ports = ports.map(port => readPort(node, port, words));
  return node;
}

function findPort(node, number) {
  return node && (node.isSwitch ? node.ports[number] : node.ports.find(port => port.number === number));
}

function joinPorts(nodes) {
  const links = [];
  for (const node of nodes) {
    for (const port of node.ports) {
      port.peer = findPort(nodes[port.peerNode], port.peerNumber) || null;
      if (!port.peer || port.link) continue;
      port.link = port.peer.link = {
        ends: [port, port.peer], load: Math.max(port.load, port.peer.load), use: port.use, drift: 0, health: 0,
        active: /^(Active|Cabled)/.test(port.state), trunk: node.isSwitch && port.peer.node.isSwitch,
      };
      links.push(port.link);
    }
  }
  return links;
}

/* Returns the ports that have no cable at all. */
function placeAbsent(nodes, absent) {
  return absent.flatMap(([node, number, far, farNumber, name, isSwitch]) => {
    const port = findPort(nodes[node], number);
    if (!port) return [];
    port.expected = { name, number: farNumber, isSwitch, node: nodes[far] };
    return port.link ? [] : [port];
  });
}

/* One finding covers all the cables that have changed places: each holds the port that the one before should have. */
function linksOf({ kind, port }) {
  const links = new Set(port?.link ? [port.link] : []);
  for (const link of kind === "link-miswired" ? links : []) {
    for (const { expected } of link.ends) {
      const next = expected && findPort(expected.node, expected.number)?.link;
      if (next) links.add(next);
    }
  }
  return [...links];
}

/* What concerns a node that is not there is shown at the ports where it should be. */
function placeFindings(nodes, findings, gaps) {
  const awaiting = new Map(), pending = gaps.filter(port => !port.expected.node || !port.expected.isSwitch);
  for (const port of pending) awaiting.set(port.expected.name, [...awaiting.get(port.expected.name) || [], port]);
  for (const finding of findings) {
    finding.node = nodes[finding.node];
    finding.port = finding.port ? findPort(finding.node, finding.port) : undefined;
    const places = finding.node ? [] : awaiting.get(finding.subject) || [];
    if (places.length) Object.assign(finding, { node: places[0].node, port: places[0] });
    for (const port of places) port.drift = Math.max(port.drift, SEVERITY[finding.severity]);
    const links = linksOf(finding), ends = links.flatMap(link => link.ends);
    for (const node of new Set([finding.node, ...ends.map(end => end.node)])) node?.findings.push(finding);
    if (finding.kind === "link-health") continue;
    for (const marked of links.length ? [...links, ...ends] : [finding.port || finding.node]) {
      if (marked) marked.drift = Math.max(marked.drift, SEVERITY[finding.severity]);
    }
  }
}

function readModel({ nodes: records, absent, about }) {
  const nodes = records.map(record => readNode(record, about.words));
  const links = joinPorts(nodes);
  const gaps = placeAbsent(nodes, absent);
  placeFindings(nodes, about.findings, gaps);
  for (const [node, number, over, counters] of about.health || []) {
    const port = findPort(nodes[node], number);
    if (!port?.link) continue;
    port.counters = counters;
    port.health = port.link.health = over ? SEVERITY.error : SEVERITY.warning;
  }
  return { nodes, links, gaps, about, peakLoad: links.reduce((peak, link) => Math.max(peak, link.load), 0) };
}

/* Every word must occur. A GUID may be written with colons, and "lid:N" matches exactly. */
function searchNodes(model, query) {
  const words = query.toLowerCase().replace(/\blid[ :]+(?=\d)/g, "lid:").split(/\s+/).filter(Boolean)
    .map(word => /^lid:\d+$/.test(word) ? word + " " : /^([0-9a-f]{2,4}:)+[0-9a-f]{2,4}$/.test(word) ? word.replaceAll(":", "") : word);
  const exact = query.trim().toLowerCase();
  const isExact = node => node.name.toLowerCase() === exact;
  if (!words.length) return [];
  return model.nodes.filter(node => {
    node.text ??= [node.name, node.description, node.guid, node.role,
      ...node.ports.filter(port => port.guid).map(port => `${port.guid} lid:${port.lid} ${port.partitions}`)]
      .join(" ").toLowerCase();
    return words.every(word => node.text.includes(word));
  }).sort((a, b) => isExact(b) - isExact(a) || byName(a.name, b.name));
}
