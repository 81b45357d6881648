/* Joins the picture, the lists and the pointer, and follows a daemon. */

const REFRESH_MS = 5000, DRAG_PIXELS = 4;
const picture = new Picture(byId("picture"));

function select(chosen) {
  picture.chosen = chosen;
  showDetails(chosen, goTo);
  picture.redraw();
}

function choose(chosen) {
  select(chosen);
  byId("results").hidden = Boolean(chosen) || !byId("search").value.trim();
  byId("lists").scrollTop = 0;
}

function goTo(chosen) {
  choose(chosen);
  if (!chosen) return;
  if (chosen.port?.health && !chosen.port.drift) setMode("health");
  picture.reveal(chosen.port ? chosen.port.link?.ends || [chosen.port] : chosen.node.ports.slice(0, 1));
}

function setMode(mode) {
  picture.mode = mode;
  showLegend(picture.model, mode);
  picture.redraw();
}

function search() {
  picture.matches = searchNodes(picture.model, byId("search").value);
  showResults(byId("search").value, picture.matches, goTo);
  picture.redraw();
}

/* Keeps the view, the search and the choice. */
function load(data) {
  const { chosen, layout: before } = picture;
  picture.model = readModel(data);
  picture.layout = layOut(picture.model, Math.max(0.6, picture.width / picture.height) || 1.5);
  showSummary(picture.model);
  showFindings(data.about, goTo);
  setMode(picture.mode);
  search();
  const node = chosen && picture.model.nodes.find(each => each.guid === chosen.node.guid);
  select(node ? { node, port: chosen.port && findPort(node, chosen.port.number) } : null);
  if (node) byId("results").hidden = true;
  if (before?.width !== picture.layout.width) picture.frame(picture.layout);
}

async function follow(version) {
  try {
    const reply = await fetch("map.json", { cache: "no-cache", signal: AbortSignal.timeout(6 * REFRESH_MS) });
    if (!reply.ok) throw new Error(reply.statusText);
    if (reply.headers.get("ETag") !== version) load(await reply.json());
    version = reply.headers.get("ETag");
  } catch {
    showVerdict("error", "The daemon does not answer: this is its last state");
    version = undefined;
  }
  setTimeout(follow, REFRESH_MS, version);
}

function describeSpot({ node, port }) {
  if (port && !port.link) return `${port.expected.name}\nabsent from ${portName(port)}`;
  return node.name + (port ? `\non ${portName(port.peer)}` : "");
}

function showTip(event) {
  const found = picture.hit(event.offsetX, event.offsetY), tip = byId("tip");
  picture.canvas.classList.toggle("pointing", Boolean(found));
  tip.hidden = !found;
  if (!found) return;
  tip.textContent = describeSpot(found);
  tip.style.left = Math.max(0, Math.min(event.offsetX + 14, picture.width - tip.offsetWidth)) + "px";
  tip.style.top = event.offsetY + 14 + "px";
}

function watchPointer(canvas) {
  let press = null;
  canvas.addEventListener("pointerdown", event => {
    press = { x: event.clientX, y: event.clientY, left: picture.left, top: picture.top, dragged: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", event => {
    if (!press) return showTip(event);
    const across = event.clientX - press.x, down = event.clientY - press.y;
    press.dragged ||= Math.hypot(across, down) > DRAG_PIXELS;
    if (press.dragged) Object.assign(picture, { left: press.left + across, top: press.top + down }).redraw();
  });
  canvas.addEventListener("pointerup", event => {
    if (press && !press.dragged) choose(picture.hit(event.offsetX, event.offsetY));
    press = null;
  });
  canvas.addEventListener("pointercancel", () => { press = null; });
  canvas.addEventListener("pointerleave", () => { byId("tip").hidden = true; });
  canvas.addEventListener("wheel", event => {
    event.preventDefault();
    picture.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), event.offsetX, event.offsetY);
  }, { passive: false });
}

function watchControls() {
  const field = byId("search");
  for (const choice of byId("modes").children) choice.addEventListener("click", () => setMode(choice.dataset.mode));
  byId("zoom-in").addEventListener("click", () => picture.zoom(1.5));
  byId("zoom-out").addEventListener("click", () => picture.zoom(1 / 1.5));
  byId("fit").addEventListener("click", () => picture.frame(picture.layout));
  field.addEventListener("input", () => {
    choose(null);
    search();
  });
  document.addEventListener("keydown", event => {
    if (event.key === "Enter" && event.target === field && picture.matches.length) goTo({ node: picture.matches[0] });
    if (event.key === "Escape") choose(null);
    if (event.key !== "/" || event.target === field) return;
    event.preventDefault();
    field.focus();
  });
  window.addEventListener("resize", () => picture.frame(picture.layout));
  new ResizeObserver(() => picture.redraw()).observe(picture.canvas);
}

load(JSON.parse(byId("data").textContent));
watchPointer(picture.canvas);
watchControls();
if (picture.model.about.live) setTimeout(follow, REFRESH_MS);
