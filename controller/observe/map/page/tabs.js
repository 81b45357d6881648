/* The lists beside the picture, of which one shows at a time, and the tabs that choose among them. */

const hasHistory = ({ about }) => Boolean(about.live || about.answers.timeline);

/* `pointers` gives what the picture points at while the list shows: { spot, colour, label }. */
const LIST_KINDS = {
  findings: { tab: "Findings", make: findingsList, mode: "faults" },
  timeline: {
    tab: "Timeline",
    make: timelineList,
    mode: "faults",
    isOffered: hasHistory,
    pointers: scene => timelinePointers(scene.timeline),
  },
  partitions: { tab: "Partitions", make: partitionsList },
  busiest: { tab: "Busiest", make: busiestList, mode: "load", pointers: busiestPointers },
  explain: { tab: "Explain", make: explainList, isOffered: canExplain, pointers: explainPointers },
  results: { tab: "Matches", make: resultsList, isOffered: () => Boolean(view.search.trim()) },
};

const isOffered = (list, model) => LIST_KINDS[list].isOffered?.(model) ?? true;

/* An address may name a list that this page does not have. */
const listShown = model => (isOffered(view.list, model) ? view.list : "findings");

function showLists(scene) {
  const shown = listShown(scene.model);
  const tabs = LISTS.filter(list => isOffered(list, scene.model)).map(list => {
    const { tab, mode = view.mode } = LIST_KINDS[list];
    return choice(list, tab, list === shown, { list, mode });
  });
  patch(byId("tabs"), tabs);
  byId("hosts").hidden = shown !== "explain" || !scene.model.about.live;
  showPane(byId("list"), shown + (shown === "results" ? view.search : ""), LIST_KINDS[shown].make(scene));
}
