/* What cards and tiles are called. Each gets several texts, from the longest down, and the picture takes one that fits. */

const MOST_RUNS = 3;
const wordsOf = name => name.match(/\d+|[a-z]+|[^]/giu) || [];

/* One word for several: "[01-04,09]", or "*" where that would be long. */
function foldWords(words) {
  const distinct = [...new Set(words)].sort(byName);
  const runs = [];
  if (distinct.length === 1) return distinct[0];
  for (const word of distinct) {
    if (runs.length && Number(word) === Number(runs.at(-1).at(-1)) + 1) runs.at(-1)[1] = word;
    else runs.push([word]);
  }
  return runs.length > MOST_RUNS ? "*" : `[${runs.map(run => run.join("-")).join(",")}]`;
}

/* The words of a pattern for all the names, or none if they are not built alike. */
function patternOf(members) {
  const names = members.map(node => wordsOf(node.name));
  return names.every(words => words.length === names[0].length)
    ? names[0].map((_, i) => foldWords(names.map(words => words[i])))
    : [];
}

/* The pattern, and then only the stretch of it in which the other cards of the tier differ. */
function patternTitles(group, others) {
  const { pattern } = group;
  const alike = others.filter(other => other.pattern.length === pattern.length);
  const differing = pattern.flatMap((word, i) => (alike.some(other => other.pattern[i] !== word) ? [i] : []));
  if (!pattern.length || alike.some(other => other.pattern.join("") === pattern.join(""))) return [];
  if (!differing.length) return [pattern.join("")];
  const first = differing[0] - (/^[a-z]/i.test(pattern[differing[0] - 1] || "") ? 1 : 0);
  const end = differing.at(-1) + 1;
  return [
    pattern.join(""),
    (first ? "…" : "") + pattern.slice(first, end).join("") + (end < pattern.length ? "…" : ""),
    differing.map(i => pattern[i]).join("…"),
  ];
}

function titlesOf(group, others) {
  const { members } = group;
  const first = members[0].name;
  const words = wordsOf(first);
  const size = count(members.length, "switch", "switches");
  const isOwn = stem => !others.some(other => other.members.some(node => node.name.startsWith(stem)));
  const stems = words
    .map((_, i) => words.slice(0, words.length - i).join(""))
    .filter(stem => members.every(node => node.name.startsWith(stem)));
  const [whole = `${first} … ${members.at(-1).name}`, ...shorter] = patternTitles(group, others);
  const telling = [
    whole,
    ...stems
      .filter(isOwn)
      .slice(0, 1)
      .map(stem => stem + "…"),
    ...shorter,
  ];
  return [
    `${whole}  (${size})`,
    ...telling,
    ...(others.length ? endsOf(members[0], members[0].level) : []).map(end => `${end} +${members.length - 1}`),
    size,
  ];
}

function nameCards(groups) {
  const cards = groups.filter(group => group.padding);
  for (const group of groups) Object.assign(group, { pattern: patternOf(group.members), titles: [] });
  for (const card of cards)
    card.titles = titlesOf(
      card,
      cards.filter(other => other !== card && other.members[0].tier === card.members[0].tier),
    );
}

/* A name, then ever shorter ends of it: cut between words, and only while none of the others ends so. */
function endsOf(node, others) {
  const words = wordsOf(node.name);
  const isOwn = end => !others.some(other => other.name !== node.name && other.name.endsWith(end));
  const ends = words
    .map((_, i) => words.slice(i).join(""))
    .slice(1)
    .filter(end => /^[\da-z]/i.test(end) && isOwn(end));
  return [node.name, ...ends.flatMap(end => ["…" + end, end])];
}

/* Failing an end of its name, the words in which the card's switches differ; and failing that, its start. */
function labelsOf(node) {
  const { pattern, padding, members } = node.group;
  const own = pattern.length ? wordsOf(node.name).filter((word, i) => word !== pattern[i]) : [];
  return [
    ...endsOf(node, padding ? members : node.level),
    ...(own.length ? [own.join("…")] : [14, 10, 6].map(length => node.name.slice(0, length) + "…")),
  ];
}
