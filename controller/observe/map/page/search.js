/* What a query means. Every word must fit: as a partition, an address or a host list if it is one, else as text. */

const PKEY_WORD = /^(?:pkey:)?0x([\da-f]{1,4})$/;

/* The last 64 bits of a GID. */
function guidInGid(word) {
  const halves = word.split("::").map(half => (half ? half.split(":") : []));
  const groups = halves.flat();
  const isGid =
    halves.length === 2 ? groups.length < 8 : halves.length === 1 && groups.length === 8 && groups[0].length > 2;
  if (!isGid || !groups.every(group => /^[\da-f]{1,4}$/.test(group))) return null;
  return [...halves[0], ...Array(8 - groups.length).fill("0"), ...(halves[1] || [])]
    .slice(4)
    .map(group => group.padStart(4, "0"))
    .join("");
}

/* The digits of a GUID, or of a part of one, however the stock tools, sysfs or `ip link` print it; or null. */
function guidDigits(word) {
  if (PKEY_WORD.test(word)) return null;
  if (/^([\da-f]{2}:){19}[\da-f]{2}$/.test(word)) return word.replaceAll(":", "").slice(-16);
  if (guidInGid(word)) return guidInGid(word);
  if (/^([\da-f]{2,4}:)+[\da-f]{2,4}$/.test(word)) return word.replaceAll(":", "");
  return /^(?:\w+guid=)?(?:\[\d+\])?\(?(?:[hsr]-|0x)?([\da-f]{4,16})(?:\)|\([\da-f]+\))?$/.exec(word)?.[1] ?? null;
}

/* By name, or by P_Key with or without its membership bit. */
function partitionNamed(model, word) {
  const [, hex] = PKEY_WORD.exec(word) || [];
  return model.partitions.find(each =>
    hex ? each.pkey === (parseInt(hex, 16) & ~PKEY_FULL) : each.name.toLowerCase() === word,
  );
}

/* "node[01-04,09]", as Slurm writes it. Returns null for another word. */
function rangeTest(word) {
  const [, before, list, after] = /^([^[]*)\[([\d,-]+)\](.*)$/.exec(word) || [];
  if (!list) return null;
  const ranges = list.split(",").map(range => range.split("-").map(Number));
  return node => {
    const name = node.name.toLowerCase();
    const number = /^\d*/.exec(name.slice(before.length))[0];
    const isInRange = ([low, high = low]) => low <= Number(number) && Number(number) <= high;
    return number !== "" && name.startsWith(before + number + after) && ranges.some(isInRange);
  };
}

const textOf = node => (node.text ??= [node.name, node.description, node.role].join(" ").toLowerCase());
const hasLid = (port, lid) => port.lid && port.lid <= lid && lid < port.lid + 2 ** port.lmc;

/* A test returns the port that fits, or else whether the node does. */
function wordTest(word) {
  const [, lid] = /^lid:(0x[\da-f]+|\d+)$/.exec(word) || [];
  if (lid) return node => node.ports.find(port => hasLid(port, Number(lid)));
  const hex = guidDigits(word);
  const hasDigits = each => hex !== null && each.guid?.includes(hex);
  const parts = word
    .split(/,(?![^[]*])/)
    .filter(Boolean)
    .map(part => rangeTest(part) || (node => textOf(node).includes(part)));
  return node =>
    textOf(node).includes(word) || parts.some(test => test(node)) || node.ports.find(hasDigits) || hasDigits(node);
}

/* `full` may be undefined, for either. */
function memberTest(partition, full) {
  const fits = each => each.partition === partition && each.full === (full ?? each.full);
  return node => node.ports.find(port => port.memberships.some(fits));
}

/* Text in double quotes is only text. */
function findNodes(model, query) {
  const words = query.replace(/\b(lid|pkey)[ :=]+(?=\d)/g, "$1:").match(/"[^"]*"|\S+/g) || [];
  const partition = words.map(word => partitionNamed(model, word)).find(Boolean);
  const tests = words.map(word => {
    if (partitionNamed(model, word)) return memberTest(partitionNamed(model, word));
    if (partition && (word === "full" || word === "limited")) return memberTest(partition, word === "full");
    return wordTest(word.replaceAll('"', ""));
  });
  const isFull = memberTest(partition, true);
  const spots = model.nodes.flatMap(node => {
    const fits = tests.map(test => test(node));
    if (!words.length || !fits.every(Boolean)) return [];
    const spot = spotOf(node, fits.find(fit => fit !== true)?.number);
    return [partition ? { ...spot, full: Boolean(isFull(node)) } : spot];
  });
  return { partition, spots };
}

/* "leaf01:3", or "S-0002c90200000010"[3]. Of several nodes, one with just that name wins. */
function findPorts(model, query) {
  const [, name, number] = /^"?(.+?)"?(?::|\[)(\d+)\]?(?:\([\da-f]+\))?$/.exec(query) || [];
  const nodes = name ? findNodes(model, name).spots.map(spot => spot.node) : [];
  const exact = nodes.filter(node => node.name.toLowerCase() === name);
  return (exact.length ? exact : nodes).map(node => spotOf(node, Number(number))).filter(spot => spot.port);
}

/* Returns the spots, the partition that the query names if any, and the other partitions whose names hold it. */
function search(model, text) {
  const query = text.trim().toLowerCase();
  const found = findNodes(model, query);
  const spots = found.spots.length ? found.spots : findPorts(model, query);
  const isExact = ({ node }) => node.name.toLowerCase() === query;
  spots.sort(
    (a, b) =>
      isExact(b) - isExact(a) ||
      a.node.isSwitch - b.node.isSwitch ||
      b.full - a.full ||
      byName(a.node.name, b.node.name),
  );
  return {
    spots,
    partition: found.partition,
    similar: model.partitions.filter(
      each => query && each !== found.partition && each.name.toLowerCase().includes(query),
    ),
    byText: found.partition ? model.nodes.filter(node => textOf(node).includes(query)).length : 0,
  };
}
