/*
 * Where everything goes. Switches that are cabled alike share a card, cards stand in a row for each tier, and hosts
 * are dots under their switch. A fabric that is no tree is drawn as a ring.
 */

const TILE = { width: 88, height: 28, gap: 10 };
const DOT = { size: 8, pitch: 11, columns: 8 };
const CARD = { padding: 10, gap: 30 };
const ASPECT = 1.55; // whatever the window's, so that an address shows the same view in any
const FEW_SWITCHES = 16; // in every tier: then none are grouped
const MANY_CARDS = 20; // in a row: then their titles may have to stand upright
const ROLE_TIERS = new Map([["leaf", 0], ["spine", 1], ["core", 2]]);

/*
 * What is absent is laid out as if it were there. The dot of a host that is cabled elsewhere is the switch's port.
 * Returns the hosts that no switch holds.
 */
function attachHosts(model, switches) {
  for (const node of switches) {
    const cabled = node.ports.filter(farEnd);
    node.neighbours = [...new Set(cabled.map(port => farEnd(port).node).filter(peer => peer.isSwitch && peer !== node))];
    node.hosts = cabled.filter(port => !["switch", "aggregation"].includes(farEnd(port).node.kind))
      .map(port => port.peer || (port.expected.peer ? port : port.expected));
  }
  return model.nodes.filter(node => !node.isSwitch && !node.absent && !node.ports.some(port => port.peer?.node.isSwitch));
}

/* Declared roles hold. Otherwise leaves are where the hosts are, bar spines that have the odd one. */
function assignTiers(switches) {
  const isLeaf = node => node.hosts.length &&
    node.neighbours.filter(peer => peer.hosts.length > 3 * node.hosts.length).length < 2;
  for (const node of switches) node.tier = ROLE_TIERS.get(node.role) ?? (isLeaf(node) ? 0 : undefined);
  const queue = switches.filter(node => node.tier !== undefined).sort((a, b) => a.tier - b.tier);
  for (const node of queue) {
    for (const peer of node.neighbours) {
      if (peer.tier !== undefined) continue;
      peer.tier = node.tier + 1;
      queue.push(peer);
    }
  }
  for (const node of switches) node.tier ??= 0;
  lowerEmptyBranches(queue);
  const levels = [...new Set(switches.map(node => node.tier))].sort((a, b) => a - b);
  return levels.map(level => switches.filter(node => node.tier === level));
}

/*
 * A leaf with no host looks like a core, and a spine with no such leaf like something higher still. But all that it
 * hangs from serves one and the same lower switch, whose tier it takes. The switches come lowest first.
 */
function lowerEmptyBranches(switches) {
  for (const node of switches) {
    const holders = node.neighbours.filter(peer => peer.tier < node.tier), tier = holders[0]?.tier - 1;
    if (ROLE_TIERS.has(node.role) || !(tier >= 0) || (!tier && holders.length < node.neighbours.length)) continue;
    const isTwin = other => other.tier === tier && holders.every(peer => other.neighbours.includes(peer));
    if (node.tier > tier + 2 || holders[0].neighbours.some(isTwin)) node.tier = tier;
  }
}

/*
 * Leaves go by their spines, spines by their leaves, and cores by the cards below. It asks for likeness, not equality,
 * so that a lost or miswired cable moves no switch to a card of its own.
 */
function groupAlike(tier) {
  const groups = [];
  for (const node of tier) {
    const peers = node.neighbours.filter(peer => node.tier ? peer.tier < node.tier : peer.tier > 0);
    const towards = node.tier > 1 ? [...new Set(peers.map(peer => peer.group))] : peers;
    const isAlike = group => {
      const shared = towards.filter(peer => group.towards.has(peer)).length;
      return 2 * shared >= Math.max(towards.length, group.towards.size);
    };
    node.group = groups.find(isAlike);
    if (!node.group) groups.push(node.group = { members: [], towards: new Set(towards) });
    node.group.members.push(node);
  }
  return groups;
}

const hostRows = node => Math.ceil(node.hosts.length / DOT.columns);
const heightOf = node => TILE.height + (node.hosts.length ? 4 + hostRows(node) * DOT.pitch : 0);

/* Sizes the cards of a tier so that it is about `columns` tiles wide. */
function measureTier(groups, columns) {
  const rows = Math.ceil(groups.reduce((sum, group) => sum + group.members.length, 0) / columns);
  for (const group of groups) {
    const padding = group.members.length > 1 ? CARD.padding : 0;
    group.padding = padding;
    group.columns = Math.ceil(group.members.length / rows);
    group.pitch = Math.max(...group.members.map(heightOf)) + TILE.gap;
    group.width = group.columns * (TILE.width + TILE.gap) - TILE.gap + 2 * padding;
    group.height = Math.ceil(group.members.length / group.columns) * group.pitch - TILE.gap + 2 * padding;
  }
  const gap = groups.some(group => group.padding) ? CARD.gap : TILE.gap * 1.5;
  return {
    width: groups.reduce((sum, group) => sum + group.width + gap, -gap),
    height: Math.max(...groups.map(group => group.height)),
  };
}

function measureTiers(tiers, columns) {
  const sizes = tiers.map(groups => measureTier(groups, columns));
  const width = Math.max(...sizes.map(size => size.width));
  const solid = sizes.reduce((sum, size) => sum + size.height, 0);
  return { sizes, width, solid, height: solid + (tiers.length - 1) * Math.max(110, width * 0.1) };
}

function placeSwitch(node, x, y) {
  Object.assign(node, { x, y, width: TILE.width, height: TILE.height });
  node.hosts.forEach((port, i) => {
    port.x = x + 1.5 + i % DOT.columns * DOT.pitch;
    port.y = y + TILE.height + 5 + Math.floor(i / DOT.columns) * DOT.pitch;
  });
}

function placeGroup(group, x, y) {
  Object.assign(group, { x, y });
  group.members.forEach((node, i) => {
    node.group = group;
    placeSwitch(node, x + group.padding + i % group.columns * (TILE.width + TILE.gap),
      y + group.padding + Math.floor(i / group.columns) * group.pitch);
  });
}

/* Puts each card over the middle of what it is cabled to, which uncrosses most bundles. */
function orderByLowerTier(groups) {
  for (const group of groups) {
    const below = group.members.flatMap(node => node.neighbours.filter(peer => peer.tier < node.tier));
    group.pull = Math.round(below.reduce((sum, peer) => sum + peer.group.x, 0) / below.length / TILE.width) || 0;
  }
  if (groups.some(group => group.padding)) groups.sort((a, b) => a.pull - b.pull);
}

function layOutTree(levels) {
  const small = levels.every(level => level.length <= FEW_SWITCHES);
  const tiers = levels.map(level => small ? level.map(node => ({ members: [node] })) : groupAlike(level));
  const extent = columns => {
    const { width, height } = measureTiers(tiers, columns);
    return Math.max(width / ASPECT, height);
  };
  const columns = [8, 10, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128, 192].reduce((a, b) => extent(b) <= extent(a) ? b : a);
  const { sizes, width, solid, height: least } = measureTiers(tiers, columns);
  const between = tiers.length > 1 ? (Math.max(least, Math.min(width / ASPECT * 0.9, least * 2.2)) - solid) / (tiers.length - 1) : 0;
  const height = solid + between * (tiers.length - 1);
  let y = height;
  tiers.forEach((groups, level) => {
    const taken = groups.reduce((sum, group) => sum + group.width, 0);
    const inset = (width - sizes[level].width) / (groups.length + 1);
    const gap = groups.length > 1 ? (width - 2 * inset - taken) / (groups.length - 1) : 0;
    let x = inset;
    y -= sizes[level].height;
    if (level) orderByLowerTier(groups);
    for (const group of groups) {
      group.titleBelow = level === 0;
      placeGroup(group, x, y);
      x += group.width + gap;
    }
    y -= between;
  });
  return { groups: tiers.flat(), width, height, hasNarrowCards: tiers[0].length > MANY_CARDS };
}

/* Consecutive switches share a card once there are too many to tell apart. */
function layOutRing(switches) {
  const size = Math.ceil(switches.length / 36), groups = [];
  for (let i = 0; i < switches.length; i += size) groups.push({ members: switches.slice(i, i + size) });
  groups.forEach(group => measureTier([group], Math.ceil(Math.sqrt(size))));
  const across = Math.max(...groups.map(group => group.width)), down = Math.max(...groups.map(group => group.height));
  const radius = Math.max(120, Math.max(across / ASPECT, down) * 1.5 * groups.length / (2 * Math.PI));
  groups.forEach((group, i) => {
    const angle = 2 * Math.PI * i / groups.length;
    placeGroup(group, radius * ASPECT * (1 + Math.sin(angle)), radius * (1 - Math.cos(angle)));
  });
  return { groups, width: 2 * radius * ASPECT + across, height: 2 * radius + down, ring: true };
}

/* All the cables between two cards. */
function bundleLinks(model, groups) {
  const bundles = new Map();
  groups.forEach((group, index) => { group.index = index; });
  for (const link of model.links) {
    const [a, b] = link.ends.map(end => end.node.group);
    if (!a || !b) continue;
    const key = Math.min(a.index, b.index) * groups.length + Math.max(a.index, b.index);
    if (!bundles.has(key)) bundles.set(key, { a, b, links: [] });
    bundles.get(key).links.push(link);
  }
  return [...bundles.values()];
}

function layOut(model) {
  const switches = model.nodes.filter(node => node.isSwitch && (!node.absent || node.ports.some(farEnd)))
    .sort((a, b) => byName(a.name, b.name));
  const loose = attachHosts(model, switches);
  for (const node of loose) node.neighbours = [];
  const tiles = [...switches, ...loose];
  if (!tiles.length) return { groups: [], bundles: [], tiles, width: 1, height: 1 };
  const levels = assignTiers(tiles);
  for (const level of levels) for (const node of level) node.level = level;
  const trunks = model.links.filter(link => link.trunk);
  const level = trunks.filter(({ ends: [a, b] }) => a.node.tier === b.node.tier).length;
  const layout = switches.length > 2 && level > trunks.length / 3 ? layOutRing(tiles) : layOutTree(levels);
  nameCards(layout.groups);
  return { ...layout, tiles, bundles: bundleLinks(model, layout.groups) };
}

/* The rectangle of a node, or of the host's dot at a port. Undefined for what is inside a switch, or has no place. */
function boxOf(port) {
  if (port.x !== undefined) return { x: port.x, y: port.y, width: DOT.size, height: DOT.size };
  return port.node.x === undefined ? undefined : port.node;
}

const boxesOf = node => node.x === undefined ? node.ports.map(boxOf).filter(Boolean) : [node];
const dotAt = port => port && endsAt(port).find(end => end?.x !== undefined);
const centreOf = box => ({ x: (box.x || 0) + box.width / 2, y: (box.y || 0) + box.height / 2 });

/* The spot at a point of the layout, or null. */
function spotAt(layout, { x, y }) {
  for (const node of layout.tiles) {
    if (x < node.x || x >= node.x + TILE.width || y < node.y) continue;
    if (y <= node.y + TILE.height) return { node };
    const row = Math.floor((y - node.y - TILE.height - 3.5) / DOT.pitch);
    const port = node.hosts[row * DOT.columns + Math.floor((x - node.x) / DOT.pitch)];
    if (port) return { node: port.node, port };
  }
  return null;
}

/*
 * The nearest spot from a point in a direction, such as [0, 1] for down; for [0, 0], the nearest switch. Only the hosts
 * of the switch `open` are among them, so that a step from a switch is never lost among another's dots.
 */
function spotBeyond(layout, from, [right, down], open) {
  let best = null, least = Infinity;
  for (const node of layout.tiles) {
    for (const port of [undefined, ...node === open ? node.hosts : []]) {
      const to = centreOf(port ? boxOf(port) : node), x = to.x - from.x, y = to.y - from.y;
      const ahead = x * right + y * down;
      const cost = right || down ? ahead + 3 * Math.abs(x * down + y * right) : Math.hypot(x, y);
      if ((ahead > 1 || !(right || down)) && cost < least) [best, least] = [{ node: port?.node || node, port }, cost];
    }
  }
  return best;
}
