/*
 * Where everything goes. Switches that are cabled alike share a card, cards stand in a row for each tier, and hosts
 * are dots under their switch. A fabric that is no tree is drawn as a ring.
 */

const TILE = { width: 88, height: 28, gap: 10 };
const DOT = { size: 8, pitch: 11, columns: 8 };
const CARD = { padding: 10, gap: 30 };
const FEW_SWITCHES = 16; // in every tier: then none are grouped
const ROLE_TIERS = new Map([["leaf", 0], ["spine", 1], ["core", 2]]);

/* A host that is absent keeps its dot, as the switch's port. Returns the hosts that no switch holds. */
function attachHosts(model, switches) {
  for (const node of switches) {
    const peers = node.ports.filter(port => port.peer).map(port => port.peer);
    node.neighbours = [...new Set(peers.map(peer => peer.node).filter(peer => peer.isSwitch && peer !== node))];
    const isHost = port => port.peer ? !port.peer.node.isSwitch && port.peer.node.kind !== "aggregation" : port.expected?.isSwitch === false;
    node.hosts = node.ports.filter(isHost).map(port => port.peer || port);
  }
  return model.nodes.filter(node => !node.isSwitch && !node.ports.some(port => port.peer?.node.isSwitch));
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

const wordsOf = name => name.match(/\d+|[a-z]+|[^]/giu) || [];

/* From the longest to the shortest. All but the last tell this card from the others. */
function titlesOf(members) {
  const first = members[0].name, range = `${first} … ${members.at(-1).name}`, words = wordsOf(first);
  const size = count(members.length, "switch", "switches");
  const stems = words.map((_, i) => words.slice(0, words.length - i).join(""));
  const isOwn = stem => !members[0].level.some(other => other.group !== members[0].group && other.name.startsWith(stem));
  return [`${range}  (${size})`, range, ...stems.filter(isOwn).map(stem => stem + "…"), size];
}

/* A name, then ever shorter ends of it: cut between words, and only while no other switch of the card ends so. */
function labelsOf(node) {
  const words = wordsOf(node.name), others = node.group.padding ? node.group.members : node.level;
  const isOwn = end => !others.some(other => other.name !== node.name && other.name.endsWith(end));
  const ends = words.map((_, i) => words.slice(i).join("")).slice(1).filter(end => /^[\da-z]/i.test(end) && isOwn(end));
  return [node.name, ...ends.flatMap(end => ["…" + end, end]), ...[14, 10, 6].map(length => node.name.slice(0, length) + "…")];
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

function layOutTree(levels, aspect) {
  const small = levels.every(level => level.length <= FEW_SWITCHES);
  const tiers = levels.map(level => small ? level.map(node => ({ members: [node] })) : groupAlike(level));
  const extent = columns => {
    const { width, height } = measureTiers(tiers, columns);
    return Math.max(width / aspect, height);
  };
  const columns = [8, 10, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128, 192].reduce((a, b) => extent(b) <= extent(a) ? b : a);
  const { sizes, width, solid, height: least } = measureTiers(tiers, columns);
  const between = tiers.length > 1 ? (Math.max(least, Math.min(width / aspect * 0.9, least * 2.2)) - solid) / (tiers.length - 1) : 0;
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
  return { groups: tiers.flat(), width, height };
}

/* Consecutive switches share a card once there are too many to tell apart. */
function layOutRing(switches, aspect) {
  const size = Math.ceil(switches.length / 36), groups = [];
  for (let i = 0; i < switches.length; i += size) groups.push({ members: switches.slice(i, i + size) });
  groups.forEach(group => measureTier([group], Math.ceil(Math.sqrt(size))));
  const across = Math.max(...groups.map(group => group.width)), down = Math.max(...groups.map(group => group.height));
  const radius = Math.max(120, Math.max(across / aspect, down) * 1.5 * groups.length / (2 * Math.PI));
  groups.forEach((group, i) => {
    const angle = 2 * Math.PI * i / groups.length;
    placeGroup(group, radius * aspect * (1 + Math.sin(angle)), radius * (1 - Math.cos(angle)));
  });
  return { groups, width: 2 * radius * aspect + across, height: 2 * radius + down, ring: true };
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

function layOut(model, aspect) {
  const switches = model.nodes.filter(node => node.isSwitch).sort((a, b) => byName(a.name, b.name));
  const loose = attachHosts(model, switches);
  for (const node of loose) node.neighbours = [];
  const tiles = [...switches, ...loose];
  if (!tiles.length) return { groups: [], bundles: [], tiles, width: 1, height: 1 };
  const levels = assignTiers(tiles);
  for (const level of levels) for (const node of level) node.level = level;
  const trunks = model.links.filter(link => link.trunk);
  const level = trunks.filter(({ ends: [a, b] }) => a.node.tier === b.node.tier).length;
  const layout = switches.length > 2 && level > trunks.length / 3 ? layOutRing(tiles, aspect) : layOutTree(levels, aspect);
  for (const group of layout.groups) group.titles = group.padding ? titlesOf(group.members) : [];
  return { ...layout, tiles, bundles: bundleLinks(model, layout.groups) };
}
