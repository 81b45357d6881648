/* Draws the page from the data and the view, whenever either changes. */

const picture = new Picture(byId("picture"));

/* What follows from the data alone: { model, layout, loads }. */
let fabric = null;

/* A search of a large fabric is too slow to repeat at every click. */
function findOnce(query) {
  if (fabric.found?.query !== query) fabric.found = { query, ...search(fabric.model, query) };
  return fabric.found;
}

/* What follows from the data and the view. */
function makeScene() {
  const { model } = fabric;
  const node = model.byName.get(view.node);
  const list = listShown(model);
  const scene = {
    ...fabric,
    chosen: node ? spotOf(node, view.port) : null,
    found: findOnce(view.search),
    timeline: readTimeline(model),
    explanation: list === "explain" ? readExplanation(model) : null,
  };
  return { ...scene, crossed: scene.explanation?.crossed, pointed: LIST_KINDS[list].pointers?.(scene) || [] };
}

function render() {
  const scene = makeScene();
  showHeader(scene.model);
  showControls(scene);
  showStrip(scene);
  showLists(scene);
  showDetails(scene);
  picture.show(scene);
}

/* The chosen node may have another name in new data, and another place: the view goes with it. */
function followChoice(before, after) {
  const old = before.model.byName.get(view.node);
  const node = old && (after.model.byGuid.get(old.guid) || after.model.byName.get(old.name));
  if (!node) return;
  const [from, to] = [old, node].map(each => boxesOf(each)[0]);
  const { camera } = view;
  changeView({
    node: node.name,
    camera: camera && from && to ? { ...camera, x: camera.x + (to.x - from.x), y: camera.y + (to.y - from.y) } : camera,
  });
}

function load(data) {
  const before = fabric;
  const model = readModel(data, before?.model);
  fabric = { model, layout: layOut(model), loads: rankLoads(model) };
  if (before) followChoice(before, fabric);
}

function onViewChange({ detail: change }) {
  for (const name of ["search", "hosts"])
    if (name in change && byId(name).value !== view[name]) byId(name).value = view[name];
  if (Object.keys(change).join() === "camera") picture.redraw();
  else render();
}

/* A report that was asked to explain opens with that. */
const firstList = () => (!location.hash && fabric.model.about.answers.explain ? { list: "explain" } : {});

function start() {
  const place = recallPlace();
  load(JSON.parse(byId("data").textContent));
  addEventListener("viewchange", onViewChange);
  addEventListener("news", render);
  addEventListener("popstate", () => changeView(viewOf(location.hash)));
  addEventListener("pagehide", keepPlace);
  changeView(place?.view || { ...viewOf(location.hash), ...firstList() });
  if (place) holdPlace(place);
  watchInput(picture);
  new ResizeObserver(() => picture.redraw()).observe(picture.canvas);
  new ResizeObserver(() => showStrip(picture.scene)).observe(byId("history"));
  if (fabric.model.about.live) follow(load);
}

start();
