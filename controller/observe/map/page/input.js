/* Turns the pointer and the keys into changes of the view. */

const DRAG_PIXELS = 4;
const PAN_PIXELS = 80;
const ZOOM_STEP = 1.5;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const cameraNow = picture => currentCamera(picture.layout, picture.canvas);
const pointUnder = (picture, event) => pointAt(cameraNow(picture), picture.canvas, event.offsetX, event.offsetY);
const zoom = (picture, factor, about) => changeView({ camera: zoomed(picture.layout, picture.canvas, factor, about) });

/* Makes a change that a list offers, and brings what it chooses into sight. */
function goTo(picture, change) {
  const node = picture.scene.model.byName.get(change.node);
  const camera = node ? cameraFor(spotOf(node, change.port), picture.layout, picture.canvas) : view.camera;
  changeView({ ...change, camera }, { step: true });
}

function describeSpot({ node, port }) {
  if (port && node.isSwitch) return `${port.expected.node.name}\nshould be on ${portName(port)}`;
  return (
    node.name +
    (port ? `\n${port.link ? "on" : "absent from"} ${portName(farEnd(port))}` : node.absent ? "\nabsent" : "")
  );
}

function showTip(picture, event) {
  const found = spotAt(picture.layout, pointUnder(picture, event));
  const tip = byId("tip");
  picture.canvas.classList.toggle("pointing", Boolean(found));
  tip.hidden = !found;
  if (!found) return;
  tip.textContent = describeSpot(found);
  tip.style.left = Math.max(0, Math.min(event.offsetX + 14, picture.width - tip.offsetWidth)) + "px";
  tip.style.top = event.offsetY + 14 + "px";
}

function watchPointer(picture) {
  const { canvas } = picture;
  let press = null;
  canvas.addEventListener("pointerdown", event => {
    press = { x: event.clientX, y: event.clientY, camera: cameraNow(picture), dragged: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", event => {
    if (!press) return showTip(picture, event);
    const across = event.clientX - press.x;
    const down = event.clientY - press.y;
    press.dragged ||= Math.hypot(across, down) > DRAG_PIXELS;
    if (press.dragged) changeView({ camera: panned(press.camera, -across, -down) });
  });
  canvas.addEventListener("pointerup", event => {
    if (press && !press.dragged)
      changeView(choiceOf(spotAt(picture.layout, pointUnder(picture, event))), { step: true });
    press = null;
  });
  canvas.addEventListener("pointercancel", () => {
    press = null;
  });
  canvas.addEventListener("pointerleave", () => {
    byId("tip").hidden = true;
  });
  canvas.addEventListener(
    "wheel",
    event => {
      event.preventDefault();
      zoom(picture, Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), pointUnder(picture, event));
    },
    { passive: false },
  );
}

/* Chooses the next switch or host in a direction; with nothing chosen, the switch in the middle. */
function stepChoice(picture, direction) {
  const { chosen } = picture.scene;
  const camera = cameraNow(picture);
  const box = chosen && ((chosen.port && boxOf(chosen.port)) || boxesOf(chosen.node)[0]);
  const holder =
    chosen &&
    picture.layout.tiles.find(tile => tile.hosts.some(port => port.node === chosen.node && port.node !== tile));
  const next = box
    ? spotBeyond(picture.layout, centreOf(box), direction, holder || (direction[1] > 0 && chosen.node))
    : spotBeyond(picture.layout, camera, [0, 0]);
  if (!next) return;
  const nextBox = next.port ? boxOf(next.port) : next.node;
  changeView({
    ...choiceOf(next),
    camera: isInSight(camera, picture.canvas, nextBox) ? view.camera : { ...camera, ...centreOf(nextBox) },
  });
}

function watchPictureKeys(picture) {
  const actions = {
    "+": () => zoom(picture, ZOOM_STEP),
    "=": () => zoom(picture, ZOOM_STEP),
    "-": () => zoom(picture, 1 / ZOOM_STEP),
    0: () => changeView({ camera: null }),
    Enter: () => byId("details").focus(),
  };
  picture.canvas.addEventListener("keydown", event => {
    const arrow = ARROWS[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(arrow || actions[event.key])) return;
    event.preventDefault();
    if (!arrow) actions[event.key]();
    else if (event.shiftKey)
      changeView({ camera: panned(cameraNow(picture), arrow[0] * PAN_PIXELS, arrow[1] * PAN_PIXELS) });
    else stepChoice(picture, arrow);
  });
  byId("zoom-in").addEventListener("click", actions["+"]);
  byId("zoom-out").addEventListener("click", actions["-"]);
  byId("fit").addEventListener("click", actions[0]);
}

/* Up and down go from row to row, and down from a field into its list. */
function stepFocus(event) {
  const pane = event.target.matches("input") ? byId("list") : event.target.closest(".pane");
  const step = ARROWS[event.key]?.[1];
  const stops = pane && step ? [...pane.querySelectorAll("button")] : [];
  const next = stops[stops.indexOf(event.target) + step];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

function watchFields(picture) {
  const field = byId("search");
  const hosts = byId("hosts");
  field.addEventListener("input", () => changeView(searchFor(field.value)));
  field.addEventListener("keydown", event => {
    const [first] = picture.scene.found.spots;
    if (event.key === "Enter" && first) goTo(picture, choiceOf(first));
  });
  hosts.addEventListener("keydown", event => {
    if (event.key === "Enter") changeView({ hosts: hosts.value, camera: null }, { step: true });
  });
}

function watchInput(picture) {
  watchPointer(picture);
  watchPictureKeys(picture);
  watchFields(picture);
  document.addEventListener("click", event => {
    const target = event.target.closest("[data-change]");
    if (!target) return;
    goTo(picture, JSON.parse(target.dataset.change));
    // The details may have opened over the row, and a mark of the strip stands for a row that may be far down.
    const row =
      target instanceof SVGElement ? byId("list").querySelector(".chosen") : byId("list").contains(target) && target;
    if (row) row.scrollIntoView({ block: "nearest" });
  });
  document.addEventListener("keydown", event => {
    stepFocus(event);
    if (event.target.matches("input")) return;
    if (event.key === "Escape") changeView(choiceOf(null), { step: true });
    if (event.key !== "/") return;
    event.preventDefault();
    byId("search").select();
  });
}
