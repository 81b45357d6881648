/*
 * The data, as objects. On the wire:
 *   nodes             [[name, guid, kind, role, description], ports]
 *   a port            [number, peer node, peer port, link*, label*, use*, load]; an endport adds [lid, guid, P_Keys*, lmc]
 *   absent.nodes      [name, guid, kind, role, description] of declared nodes, numbered on from the last of `nodes`
 *   absent.cables     [node, port, far node, far port] of declared cables that are not there
 *   about.words       the texts that the starred members are indexes of
 *   about.partitions  [P_Key, name]
 *   about.reasons     [node's name, port or 0, state, by whom, why, since or 0] for what is out of service
 *   about.health      [node, port, over a threshold, counters], or null if none were read
 *   about.congested   [node, port, how long it waited]
 *   about.answers     in a report, what a live page would ask its daemon
 *
 * A spot is a node, and perhaps one of its ports: { node, port }.
 */

const SEVERITY = { info: 0, warning: 1, error: 2 };
const PKEY_FULL = 0x8000;

function newPort(node, number) {
  return {
    node,
    number,
    state: "Down",
    load: 0,
    peer: null,
    link: null,
    drift: 0,
    health: 0,
    memberships: [],
    reasons: [],
  };
}

function newNode([name, guid, kind, role, description]) {
  return {
    name,
    guid,
    kind,
    role,
    description,
    isSwitch: kind === "switch",
    ports: [],
    findings: [],
    reasons: [],
    drift: 0,
    hosts: [],
  };
}

function readNode([about, ports], words) {
  const node = newNode(about);
  node.ports = ports.map(([number, peerNode, peerNumber, state, label, use, load, lid, guid, pkeys, lmc]) =>
    Object.assign(newPort(node, number), {
      peerNode,
      peerNumber,
      load,
      lid,
      lmc,
      guid,
      state: words[state],
      label: words[label],
      use: words[use],
      pkeys: words[pkeys],
    }),
  );
  return node;
}

function findPort(node, number) {
  return node?.ports[number]?.number === number ? node.ports[number] : node?.ports.find(port => port.number === number);
}

/* The data leave out an adapter's ports that are down. */
function ensurePort(node, number) {
  return findPort(node, number) || node.ports[node.ports.push(newPort(node, number)) - 1];
}

/* Where a port's cable leads, or else where it should. */
const farEnd = port => port.peer || port.expected;
const endsAt = port => (farEnd(port) ? [port, farEnd(port)] : [port]);

/* By a name or a node's GUID, with or without ":PORT". */
function findSpot(model, text) {
  const nodeOf = name => model.byName.get(name) || model.byGuid.get(name);
  const [, name, number] = /^(.*):(\d+)$/s.exec(text) || [];
  if (nodeOf(text)) return spotOf(nodeOf(text));
  return nodeOf(name) ? spotOf(nodeOf(name), Number(number)) : null;
}

/* A host with one cable stands for that cable's port. */
function spotOf(node, number) {
  return {
    node,
    port: number ? findPort(node, number) : !node.isSwitch && node.ports.length === 1 ? node.ports[0] : undefined,
  };
}

function addNode(model, node) {
  model.nodes.push(node);
  if (!model.byName.has(node.name)) model.byName.set(node.name, node);
  if (node.guid && !model.byGuid.has(node.guid)) model.byGuid.set(node.guid, node);
  return node;
}

function joinPorts({ nodes, links }) {
  for (const port of nodes.flatMap(node => node.ports)) {
    port.peer = findPort(nodes[port.peerNode], port.peerNumber) || null;
    if (!port.peer || port.link) continue;
    port.link = port.peer.link = {
      ends: [port, port.peer],
      load: Math.max(port.load, port.peer.load),
      use: port.use,
      drift: 0,
      health: 0,
      active: /^(Active|Cabled)/.test(port.state),
      trunk: port.node.isSwitch && port.peer.node.isSwitch,
    };
    links.push(port.link);
  }
}

function expectCable(model, here, there, more) {
  Object.assign(here, { expected: there }, more);
  Object.assign(there, { expected: here }, more);
  model.gaps.push([here, there]);
}

/* What has gone since the page was opened keeps its place, so that the picture holds still and shows the loss. */
function keepLost(model, previous) {
  const successor = old => model.byGuid.get(old.guid) || model.byName.get(old.name);
  const lostAt = old => old.lostAt || model.about.made * 1000;
  for (const old of previous.nodes) {
    if (!old.absent || old.lostAt) {
      const node =
        successor(old) ||
        addNode(
          model,
          Object.assign(newNode([old.name, old.guid, old.kind, old.role, old.description]), { absent: true }),
        );
      if (node.absent) Object.assign(node, { lostAt: lostAt(old), guid: old.guid, drift: SEVERITY.warning });
    }
  }
  for (const ends of [...previous.links.map(link => link.ends), ...previous.gaps.filter(([end]) => end.lostAt)]) {
    if (!ends.every(end => successor(end.node))) continue;
    const [here, there] = ends.map(end => ensurePort(successor(end.node), end.number));
    if (!farEnd(here) && !farEnd(there))
      expectCable(model, here, there, { lostAt: lostAt(ends[0]), drift: SEVERITY.warning });
  }
}

/* One finding covers all the cables that have changed places: each holds the port that the one before should have. */
function linksOf({ kind, port }) {
  const links = new Set(port?.link ? [port.link] : []);
  for (const link of kind === "link-miswired" ? links : []) {
    for (const { expected } of link.ends) if (expected?.link) links.add(expected.link);
  }
  return [...links];
}

function placeFinding(model, finding) {
  const { node, port } =
    finding.node < 0 ? findSpot(model, finding.subject) || {} : spotOf(model.nodes[finding.node], finding.port);
  const links = linksOf({ kind: finding.kind, port: finding.port ? port : undefined });
  const ends = links.flatMap(link => link.ends);
  const gaps = (node?.absent ? node.ports : finding.port && port ? [port] : []).filter(
    end => !end.link && end.expected,
  );
  const gapEnds = gaps.flatMap(end => [end, end.expected]).filter(end => !end.link);
  for (const each of new Set([node, ...[...ends, ...gapEnds].map(end => end.node)])) each?.findings.push(finding);
  const marked = links.length ? [...links, ...ends] : [finding.port ? port : node, ...gapEnds];
  for (const each of finding.kind === "link-health" ? [] : marked) {
    if (each) each.drift = Math.max(each.drift, SEVERITY[finding.severity]);
  }
  finding.spot = node && { node, port };
}

function placeHealth({ nodes, about }) {
  for (const [node, number, over, counters] of about.health || []) {
    const port = findPort(nodes[node], number);
    if (!port?.link) continue;
    port.counters = counters;
    port.health = port.link.health = over ? SEVERITY.error : SEVERITY.warning;
  }
  for (const [node, number, waits] of about.congested) {
    const port = findPort(nodes[node], number);
    if (!port?.link) continue;
    port.waits = waits;
    for (const each of [port, port.peer, port.link]) each.health ||= SEVERITY.warning;
  }
}

function placeReasons(model) {
  return model.about.reasons.flatMap(([name, number, state, by, why, since]) => {
    const node = model.byName.get(name);
    if (!node) return [];
    const reason = { spot: spotOf(node, number), state, by, why, since: since * 1000 };
    (number ? findPort(node, number) : node)?.reasons.push(reason);
    return [reason];
  });
}

/* Those of the file, and any other P_Key that a port holds. */
function readPartitions({ nodes, about }) {
  const partitions = new Map(about.partitions.map(([pkey, name]) => [pkey, { pkey, name, members: [] }]));
  for (const port of nodes.flatMap(node => node.ports.filter(each => each.pkeys))) {
    for (const held of port.pkeys.split(" ").map(text => parseInt(text, 16))) {
      const pkey = held & ~PKEY_FULL;
      const full = held >= PKEY_FULL;
      if (!partitions.has(pkey)) partitions.set(pkey, { pkey, name: "", members: [] });
      const partition = partitions.get(pkey);
      const known = port.memberships.find(each => each.partition === partition);
      if (known) known.full ||= full;
      else partition.members.push(port.memberships[port.memberships.push({ partition, port, full }) - 1]);
    }
  }
  return about.cabling_only
    ? []
    : [...partitions.values()].sort((a, b) => !a.name - !b.name || byName(a.name, b.name) || a.pkey - b.pkey);
}

/* `previous` is the model that this one replaces, if any. */
function readModel({ nodes, absent, about }, previous) {
  const model = { about, nodes: [], links: [], gaps: [], byName: new Map(), byGuid: new Map() };
  for (const record of nodes) addNode(model, readNode(record, about.words));
  joinPorts(model);
  for (const record of absent.nodes) addNode(model, Object.assign(newNode(record), { absent: true }));
  for (const [node, number, far, farNumber] of absent.cables) {
    expectCable(model, ensurePort(model.nodes[node], number), ensurePort(model.nodes[far], farNumber));
  }
  if (previous && nodes.length) keepLost(model, previous);
  for (const finding of about.findings) placeFinding(model, finding);
  placeHealth(model);
  return Object.assign(model, { reasons: placeReasons(model), partitions: readPartitions(model) });
}
