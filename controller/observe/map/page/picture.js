/* Draws a layout on the canvas, and knows what is where. Text keeps its size at every zoom, and shows where it fits. */

const theme = getComputedStyle(document.documentElement);
const COLOUR = Object.fromEntries(
  ["ground", "card", "rule", "text", "faint", "tile", "host", "link", "accent", "warning", "error", "held", "idle"]
    .map(name => [name, theme.getPropertyValue("--" + name).trim()]));
const LOAD_COLOURS = ["#3d6fb4", "#35a7c2", "#62c98a", "#e3d24b", "#ff8a3d"];
const MARGIN = 28, TITLE_ROOM = 64, MOST_ZOOM = 3.5, MANY_MARKED = 400;

const loadColour = (load, peak) => LOAD_COLOURS[Math.min(Math.floor(load / peak * LOAD_COLOURS.length), LOAD_COLOURS.length - 1)];
const severityColour = severity => [null, COLOUR.warning, COLOUR.error][severity];

/* The rectangle of a node, or of the host's dot at a port. Undefined for what is inside a switch. */
function boxOf(port) {
  if (port.x !== undefined) return { x: port.x, y: port.y, width: DOT.size, height: DOT.size };
  return port.node.x === undefined ? undefined : port.node;
}

class Picture {
  constructor(canvas) {
    Object.assign(this, { canvas, pen: canvas.getContext("2d"), scale: 1, left: 0, top: 0, mode: "drift", matches: [] });
  }

  get width() { return this.canvas.clientWidth; }
  get height() { return this.canvas.clientHeight; }

  scaleToFit(box, most) {
    return Math.max(1e-3, Math.min((this.width - 2 * MARGIN) / box.width, (this.height - MARGIN - TITLE_ROOM) / box.height, most));
  }

  frame(box, most = 1.5) {
    this.scale = this.scaleToFit(box, most);
    this.left = this.width / 2 - ((box.x || 0) + box.width / 2) * this.scale;
    this.top = (this.height + MARGIN - TITLE_ROOM) / 2 - ((box.y || 0) + box.height / 2) * this.scale;
    this.redraw();
  }

  /* Brings these ports into view, close enough to read where that is possible. */
  reveal(ports) {
    const boxes = ports.map(port => boxOf(port) || boxOf(port.peer || port)).filter(Boolean);
    if (!boxes.length || this.scaleToFit(this.layout, 1) > 0.6) return this.frame(this.layout);
    const x = Math.min(...boxes.map(box => box.x)) - 120, y = Math.min(...boxes.map(box => box.y)) - 80;
    this.frame({
      x, y, width: Math.max(...boxes.map(box => box.x + box.width)) + 120 - x,
      height: Math.max(...boxes.map(box => box.y + box.height)) + 80 - y,
    }, 1.2);
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const scale = Math.min(Math.max(this.scale * factor, this.scaleToFit(this.layout, 1) / 2), MOST_ZOOM);
    this.left = x - (x - this.left) * scale / this.scale;
    this.top = y - (y - this.top) * scale / this.scale;
    this.scale = scale;
    this.redraw();
  }

  /* The node at a point of the canvas, with its port if it is a host. */
  hit(screenX, screenY) {
    const x = (screenX - this.left) / this.scale, y = (screenY - this.top) / this.scale;
    for (const node of this.layout.tiles) {
      if (x < node.x || x >= node.x + TILE.width || y < node.y) continue;
      if (y <= node.y + TILE.height) return { node };
      const row = Math.floor((y - node.y - TILE.height - 3.5) / DOT.pitch);
      const port = node.hosts[row * DOT.columns + Math.floor((x - node.x) / DOT.pitch)];
      if (port) return { node: port.node, port };
    }
    return null;
  }

  /* The colour of a link that stands out in this mode, or null. */
  markOf(link) {
    const severity = this.mode === "load" ? 0 : link[this.mode];
    return severityColour(severity) || (link.use ? COLOUR.held : null);
  }

  colourOf(links) {
    if (this.mode !== "load") return links.some(link => link.active) ? COLOUR.link : COLOUR.idle;
    const load = links.reduce((most, link) => Math.max(most, link.load), 0);
    return load ? loadColour(load, this.model.peakLoad) : COLOUR.idle;
  }

  redraw() {
    this.pending ||= requestAnimationFrame(() => {
      this.pending = 0;
      this.draw();
    });
  }

  draw() {
    const { canvas, pen } = this, density = window.devicePixelRatio || 1;
    canvas.width = this.width * density;
    canvas.height = this.height * density;
    pen.setTransform(density * this.scale, 0, 0, density * this.scale, density * this.left, density * this.top);
    this.drawBundles();
    for (const group of this.layout.groups) if (group.padding) this.drawBox(group, COLOUR.card, COLOUR.rule, 1, 8);
    this.drawSingleLinks();
    const tiles = this.layout.tiles.filter(node => this.isVisible(node));
    for (const node of tiles) this.drawSwitch(node);
    this.drawHighlights();
    pen.setTransform(density, 0, 0, density, 0, 0);
    this.drawTexts(tiles);
  }

  isVisible(node) {
    const x = this.left + node.x * this.scale, y = this.top + node.y * this.scale;
    return x < this.width && y < this.height && x + TILE.width * this.scale > 0 && y + heightOf(node) * this.scale > 0;
  }

  drawBox({ x, y, width, height }, fill, outline, pixels = 1, radius = 5, grow = 0) {
    const { pen } = this;
    pen.beginPath();
    pen.roundRect(x - grow, y - grow, width + 2 * grow, height + 2 * grow, radius);
    if (fill) {
      pen.fillStyle = fill;
      pen.fill();
    }
    if (!outline) return;
    pen.strokeStyle = outline;
    pen.lineWidth = pixels / this.scale;
    pen.stroke();
  }

  drawCurve(a, b, colour, pixels, alpha = 1) {
    const { pen } = this, [upper, lower] = a.y < b.y ? [a, b] : [b, a];
    const middle = box => box.x + box.width / 2;
    // Lines spread along a card's edge, each towards its far end.
    const x2 = middle(lower), lean = upper.padding && !this.layout.ring ? (x2 - middle(upper)) / this.layout.width : 0;
    const x1 = middle(upper) + Math.max(-0.45, Math.min(0.9 * lean, 0.45)) * upper.width;
    pen.beginPath();
    if (a === b) {
      pen.arc(a.x + a.width * 0.8, a.y, 10, 0, 2 * Math.PI);
    } else if (this.layout.ring) {
      const y1 = upper.y + upper.height / 2, y2 = lower.y + lower.height / 2;
      const pull = Math.min(0.7, 0.15 + Math.hypot(x2 - x1, y2 - y1) / this.layout.width);
      pen.moveTo(x1, y1);
      pen.quadraticCurveTo((x1 + x2) / 2 * (1 - pull) + this.layout.width / 2 * pull,
        (y1 + y2) / 2 * (1 - pull) + this.layout.height / 2 * pull, x2, y2);
    } else if (upper.y + upper.height > lower.y) {
      const y = upper.y - Math.min(90, 25 + Math.abs(x2 - x1) / 6);
      pen.moveTo(x1, upper.y);
      pen.bezierCurveTo(x1, y, x2, y, x2, lower.y);
    } else {
      const y1 = upper.y + upper.height, bend = (lower.y - y1) * 0.4;
      pen.moveTo(x1, y1);
      pen.bezierCurveTo(x1, y1 + bend, x2, lower.y - bend, x2, lower.y);
    }
    Object.assign(pen, { strokeStyle: colour, lineWidth: pixels / this.scale, globalAlpha: alpha }).stroke();
    pen.globalAlpha = 1;
  }

  /* A bundle with most of both cards' cables on that side is a wide band; others are lines, thicker for more cables. */
  drawBundles() {
    const { bundles } = this.layout;
    const alpha = (this.mode === "load" ? 0.85 : 0.5) * (this.chosen ? 0.45 : 1) * Math.min(1, Math.max(0.25, 10 / Math.sqrt(bundles.length)));
    const sides = new Map(), key = (a, b) => 2 * a.index + (b.y > a.y);
    for (const { a, b, links } of bundles) {
      for (const side of [key(a, b), key(b, a)]) sides.set(side, (sides.get(side) || 0) + links.length);
    }
    for (const bundle of bundles) {
      const { a, b, links } = bundle;
      bundle.isBand = !this.layout.ring && a.y !== b.y && a.padding && b.padding &&
        links.length > 0.7 * Math.max(sides.get(key(a, b)), sides.get(key(b, a)));
      if (bundle.isBand) this.drawBand(a, b, this.colourOf(links), alpha * 0.5);
      else if (a !== b) this.drawCurve(a, b, this.colourOf(links), Math.min((bundles.length < 30 ? 1.6 : 0.7) + Math.log2(links.length) * 0.4, 4), alpha);
    }
  }

  drawBand(a, b, colour, alpha) {
    const { pen } = this, [upper, lower] = a.y < b.y ? [a, b] : [b, a];
    const y = upper.y + upper.height, middle = (y + lower.y) / 2, at = (card, share) => card.x + card.width * share;
    pen.beginPath();
    pen.moveTo(at(upper, 0.1), y);
    pen.bezierCurveTo(at(upper, 0.1), middle, at(lower, 0.1), middle, at(lower, 0.1), lower.y);
    pen.lineTo(at(lower, 0.9), lower.y);
    pen.bezierCurveTo(at(lower, 0.9), middle, at(upper, 0.9), middle, at(upper, 0.9), y);
    Object.assign(pen, { fillStyle: colour, globalAlpha: alpha }).fill();
    pen.globalAlpha = 1;
  }

  drawLink(link, colour, pixels, alpha) {
    const [a, b] = link.ends.map(boxOf);
    if (a && b && link.ends.every(end => end.node.group)) this.drawCurve(a, b, colour, pixels, alpha);
  }

  /* Cables that are drawn one by one: the chosen switch's, and those that stand out. */
  drawSingleLinks() {
    const marked = this.model.links.filter(link => link.trunk && this.markOf(link));
    const few = marked.length <= MANY_MARKED;
    for (const { link } of this.chosen?.node.ports || []) {
      if (link) this.drawLink(link, this.mode === "load" ? this.colourOf([link]) : COLOUR.accent, 1.2, 0.7);
    }
    for (const link of marked) this.drawLink(link, this.markOf(link), few ? 2.2 : 1, few ? 1 : 0.3);
    this.pen.setLineDash([7 / this.scale, 5 / this.scale]);
    for (const { node, expected, drift } of this.mode === "drift" ? this.model.gaps : []) {
      if (drift && node.group && expected.node?.group) this.drawCurve(node, expected.node, severityColour(drift), 2.2);
    }
    this.pen.setLineDash([]);
    const link = this.chosen?.port?.link;
    if (link) this.drawLink(link, this.markOf(link) || COLOUR.text, 4.5);
  }

  drawSwitch(node) {
    const { pen } = this, own = port => port.link?.trunk || (!port.link && port.x === undefined) ? port[this.mode] : 0;
    const mark = this.mode === "load" ? null : severityColour(Math.max(this.mode === "drift" ? node.drift : 0, ...node.ports.map(own)));
    const busiest = this.mode === "load" && node.group.padding && this.colourOf(node.ports.flatMap(port => port.link || []));
    this.drawBox(node, COLOUR.tile, mark || busiest || null, mark ? 2 : 1.2);
    for (const port of node.hosts) {
      const { link } = port, drift = this.mode === "drift" && severityColour(link ? port.node.drift : port.drift);
      const colour = (link && this.markOf(link)) || drift;
      pen.fillStyle = link ? colour || (link.active ? COLOUR.host : COLOUR.idle) : COLOUR.rule;
      pen.fillRect(port.x, port.y, DOT.size, DOT.size);
      if (colour) this.drawBox(boxOf(port), null, colour, 1.5, 20, 3 / this.scale);
    }
  }

  drawHighlights() {
    const boxes = node => node.x === undefined ? node.ports.map(boxOf).filter(Boolean) : [node];
    for (const box of this.matches.flatMap(boxes)) {
      this.drawBox(box, box.width === DOT.size ? COLOUR.accent : null, box.width === DOT.size && this.matches.length > 50 ? null : COLOUR.accent, 2, 1);
    }
    for (const box of this.chosen ? boxes(this.chosen.node) : []) this.drawBox(box, null, COLOUR.text, 2, 6, 3 / this.scale);
  }

  /* Writes the first of the texts that fits in `room` pixels, centred on a point of the layout. */
  write(texts, x, y, room, colour, lift = 0) {
    const { pen } = this, text = texts.find(candidate => pen.measureText(candidate).width <= room);
    if (!text) return;
    const at = [this.left + x * this.scale, this.top + y * this.scale - lift];
    if (lift) Object.assign(pen, { strokeStyle: COLOUR.ground, lineWidth: 4, lineJoin: "round" }).strokeText(text, ...at);
    Object.assign(pen, { fillStyle: colour }).fillText(text, ...at);
  }

  /* Across the card where its range of names or their stem fits; else, for a narrow one, upright. */
  drawTitle(group) {
    const { pen, scale } = this, room = (group.width + CARD.gap) * scale - 6;
    const x = group.x + group.width / 2, y = group.titleBelow ? group.y + group.height : group.y;
    const fits = (texts, limit) => texts.find(text => pen.measureText(text).width <= limit);
    if (fits(group.titles, room)) return this.write(group.titles, x, y, room, COLOUR.faint, group.titleBelow ? -11 : 10);
    const text = room > 7 && fits(group.titles, 1.3 * TITLE_ROOM);
    if (!text) return;
    pen.save();
    pen.translate(this.left + x * scale, this.top + y * scale + (group.titleBelow ? 5 : -5));
    pen.rotate(-Math.PI / 2);
    Object.assign(pen, { textAlign: group.titleBelow ? "right" : "left", strokeStyle: COLOUR.ground, lineWidth: 4, lineJoin: "round" });
    pen.strokeText(text, 0, 0);
    Object.assign(pen, { fillStyle: COLOUR.faint }).fillText(text, 0, 0);
    pen.restore();
  }

  drawTexts(tiles) {
    const { pen, scale } = this, font = size => `500 ${size}px Inter, system-ui, sans-serif`;
    Object.assign(pen, { textAlign: "center", textBaseline: "middle", font: font(Math.min(12, Math.max(9, 12 * scale))) });
    for (const node of scale > 0.3 ? tiles : []) {
      this.write(node.labels ??= labelsOf(node), node.x + TILE.width / 2, node.y + TILE.height / 2, TILE.width * scale - 4, COLOUR.text);
    }
    pen.font = font(11);
    for (const group of this.layout.groups) this.drawTitle(group);
    for (const { a, b, links } of this.layout.bundles.filter(bundle => bundle.isBand)) {
      const [upper, lower] = a.y < b.y ? [a, b] : [b, a];
      this.write([count(links.length, "link")], (a.x + a.width / 2 + b.x + b.width / 2) / 2,
        (upper.y + upper.height + lower.y) / 2, Math.min(a.width, b.width) * scale * 0.8, COLOUR.faint);
    }
  }
}
