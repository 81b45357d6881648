/* Draws a scene, as main.js makes it, on the canvas. Text keeps its size at every zoom, and shows where it fits. */

const MANY_MARKED = 150, MANY_GAPS = 16, MANY_MATCHES = 50, BADGE_RADIUS = 9;

class Picture {
  constructor(canvas) {
    Object.assign(this, { canvas, pen: canvas.getContext("2d") });
  }

  get width() { return this.canvas.clientWidth; }
  get height() { return this.canvas.clientHeight; }
  get layout() { return this.scene.layout; }

  show(scene) {
    this.scene = scene;
    this.redraw();
  }

  redraw() {
    this.pending ||= requestAnimationFrame(() => {
      this.pending = 0;
      this.draw();
    });
  }

  draw() {
    const { canvas, pen } = this, density = window.devicePixelRatio || 1;
    const { x, y, scale } = currentCamera(this.layout, canvas);
    Object.assign(this, { scale, left: this.width / 2 - x * scale, top: this.height / 2 - y * scale, badges: [] });
    canvas.width = this.width * density;
    canvas.height = this.height * density;
    pen.setTransform(density * this.scale, 0, 0, density * this.scale, density * this.left, density * this.top);
    this.drawBundles();
    for (const group of this.layout.groups) if (group.padding) this.drawBox(group, COLOUR.card, COLOUR.rule, 1, 8);
    this.drawSingleLinks();
    const tiles = this.layout.tiles.filter(node => this.isVisible(node));
    for (const node of tiles) this.drawSwitch(node);
    this.drawHighlights();
    if (this.scene.chosen?.port) this.drawChosenCable(this.scene.chosen.port);
    pen.setTransform(density, 0, 0, density, 0, 0);
    this.drawTexts(tiles);
    this.drawBadges();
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

  /* Returns a point on it. */
  drawCurve(a, b, colour, pixels, alpha = 1) {
    const { pen } = this, [upper, lower] = a.y < b.y ? [a, b] : [b, a];
    const middle = box => box.x + box.width / 2;
    // Lines spread along a card's edge, each towards its far end.
    const x2 = middle(lower), lean = upper.padding && !this.layout.ring ? (x2 - middle(upper)) / this.layout.width : 0;
    const x1 = middle(upper) + Math.max(-0.45, Math.min(0.9 * lean, 0.45)) * upper.width;
    const halfway = { x: (x1 + x2) / 2, y: (upper.y + upper.height + lower.y) / 2 };
    pen.beginPath();
    if (a === b) {
      pen.arc(a.x + a.width * 0.8, a.y, 10, 0, 2 * Math.PI);
    } else if (this.layout.ring) {
      const y1 = upper.y + upper.height / 2, y2 = lower.y + lower.height / 2;
      const pull = Math.min(0.7, 0.15 + Math.hypot(x2 - x1, y2 - y1) / this.layout.width);
      const bend = { x: (this.layout.width / 2 - halfway.x) * pull, y: (this.layout.height / 2 - halfway.y) * pull };
      pen.moveTo(x1, y1);
      pen.quadraticCurveTo(halfway.x + bend.x, halfway.y + bend.y, x2, y2);
      Object.assign(halfway, { x: halfway.x + bend.x / 2, y: halfway.y + bend.y / 2 });
    } else if (upper.y + upper.height > lower.y) {
      const y = upper.y - Math.min(90, 25 + Math.abs(x2 - x1) / 6);
      pen.moveTo(x1, upper.y);
      pen.bezierCurveTo(x1, y, x2, y, x2, lower.y);
      halfway.y = (upper.y + lower.y + 6 * y) / 8;
    } else {
      const y1 = upper.y + upper.height, bend = (lower.y - y1) * 0.4;
      pen.moveTo(x1, y1);
      pen.bezierCurveTo(x1, y1 + bend, x2, lower.y - bend, x2, lower.y);
    }
    Object.assign(pen, { strokeStyle: colour, lineWidth: pixels / this.scale, globalAlpha: alpha }).stroke();
    pen.globalAlpha = 1;
    return halfway;
  }

  /* A bundle with most of both cards' cables on that side is a wide band; others are lines, thicker for more cables. */
  drawBundles() {
    const { bundles } = this.layout;
    const alpha = 0.5 * (this.scene.chosen ? 0.6 : 1) * Math.min(1, Math.max(0.25, 10 / Math.sqrt(bundles.length)));
    const sides = new Map(), key = (a, b) => 2 * a.index + (b.y > a.y);
    for (const { a, b, links } of bundles) {
      for (const side of [key(a, b), key(b, a)]) sides.set(side, (sides.get(side) || 0) + links.length);
    }
    for (const bundle of bundles) {
      const { a, b, links } = bundle;
      bundle.isBand = !this.layout.ring && a.y !== b.y && a.padding && b.padding &&
        links.length > 0.7 * Math.max(sides.get(key(a, b)), sides.get(key(b, a)));
      const colour = bundleColour(links, this.scene);
      const pixels = Math.min((bundles.length < 30 ? 1.6 : 0.7) + Math.log2(links.length) * 0.4, 4);
      if (bundle.isBand) this.drawBand(a, b, colour, alpha * 0.5);
      else if (a !== b) this.drawCurve(a, b, colour, pixels, alpha);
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

  drawCable(ends, colour, pixels, alpha) {
    const [a, b] = ends.map(boxOf);
    if (a && b && ends.every(end => end.node.group)) return this.drawCurve(a, b, colour, pixels, alpha);
    return undefined;
  }

  /* The cable at a port, dashed if it is not there. */
  drawCableAt(port, colour, pixels) {
    this.pen.setLineDash(port.link ? [] : [7 / this.scale, 5 / this.scale]);
    const halfway = farEnd(port) && this.drawCable([port, farEnd(port)], colour, pixels);
    this.pen.setLineDash([]);
    return halfway;
  }

  /* Cables that are drawn one by one: the chosen switch's, and those that stand out. */
  drawSingleLinks() {
    const { scene } = this, { model, chosen, crossed } = scene;
    const marked = crossed ? [] : model.links.filter(link => link.trunk && markOf(link, scene));
    const gaps = crossed || view.mode === "health" ? [] : model.gaps.filter(ends => ends.every(end => !end.link));
    const few = marked.length <= MANY_MARKED;
    for (const { link } of chosen && !chosen.port ? chosen.node.ports : []) {
      if (!link) continue;
      this.drawCable(link.ends, view.mode === "load" ? loadColour(link, scene.loads) : COLOUR.accent, 1.2, 0.7);
    }
    const routed = [...crossed || []].filter(link => link.trunk);
    for (const link of routed.length <= MANY_MARKED ? routed : []) this.drawCable(link.ends, COLOUR.accent, 1.2, 0.6);
    for (const link of marked) this.drawCable(link.ends, markOf(link, scene), few ? 2.2 : 1, few ? 1 : 0.3);
    for (const [end] of gaps) {
      this.drawCableAt(end, severityColour(end.drift) || COLOUR.idle, gaps.length > MANY_GAPS ? 1 : 2.2);
    }
    for (const { spot: { node, port }, colour, label } of [...scene.pointed].reverse()) {
      const box = dotAt(port) ? boxOf(dotAt(port)) : boxesOf(node)[0];
      const corner = box && { x: box.x + box.width, y: box.y, isBeside: true };
      const at = (port && this.drawCableAt(port, colour, 3)) || corner;
      if (at && label) this.badges.push({ ...at, colour, label });
    }
  }

  /* Over the tiles, so that it can be followed through a card to its far end. */
  drawChosenCable(port) {
    const { scene } = this, far = farEnd(port), box = far && boxOf(far);
    const pointer = scene.pointed.find(({ spot }) => endsAt(port).includes(spot.port));
    const colour = pointer?.colour || (port.link ? markOf(port.link, scene) : severityColour(port.drift));
    this.drawCableAt(port, COLOUR.text, 6);
    if (colour) this.drawCableAt(port, colour, 3.5);
    if (box) this.drawBox(box, null, COLOUR.text, 1, 6, 3 / this.scale);
  }

  drawSwitch(node) {
    const { pen, scene } = this, severity = each => scene.crossed ? 0 : severityIn(view.mode, each);
    const own = node.ports.filter(port => farEnd(port)?.node.isSwitch !== false);
    const fault = severityColour(Math.max(severity(node), ...own.map(severity)));
    const mark = fault || (node.reasons.length ? COLOUR.held : null);
    const isCrossed = scene.crossed && node.ports.some(port => scene.crossed.has(port.link));
    pen.setLineDash(node.absent ? [4 / this.scale, 3 / this.scale] : []);
    const outline = mark || (isCrossed ? COLOUR.accent : node.absent ? COLOUR.idle : null);
    this.drawBox(node, node.absent ? COLOUR.ground : COLOUR.tile, outline, mark ? 2 : 1);
    pen.setLineDash([]);
    for (const port of node.hosts) {
      const { link } = port, isHost = !port.node.isSwitch;
      const colour = (link && !scene.crossed && markOf(link, scene)) ||
        severityColour(Math.max(severity(port), isHost ? severity(port.node) : 0));
      const plain = scene.crossed?.has(link) ? COLOUR.accent : link?.active ? COLOUR.host : COLOUR.idle;
      pen.fillStyle = link ? colour || plain : COLOUR.rule;
      pen.fillRect(port.x, port.y, DOT.size, DOT.size);
      if (colour && !node.absent) this.drawBox(boxOf(port), null, colour, 1.5, 20, 3 / this.scale);
    }
  }

  drawHighlights() {
    const { chosen, found: { spots } } = this.scene;
    for (const { spot: { port }, colour } of [...this.scene.pointed].reverse()) {
      if (dotAt(port)) this.drawBox(boxOf(dotAt(port)), colour, colour, 1, 20, 1.5 / this.scale);
    }
    for (const box of spots.flatMap(spot => boxesOf(spot.node))) {
      const isDot = box.width === DOT.size;
      this.drawBox(box, isDot ? COLOUR.accent : null, isDot && spots.length > MANY_MATCHES ? null : COLOUR.accent, 2, 1);
    }
    for (const box of chosen ? boxesOf(chosen.node) : []) this.drawBox(box, null, COLOUR.text, 2, 6, 3 / this.scale);
  }

  /* The ranks that the list beside the picture gives. One that would cover a better one is left out. */
  drawBadges() {
    const { pen } = this, drawn = [];
    for (const { x, y, isBeside, colour, label } of this.badges.reverse()) {
      const away = isBeside ? 0.8 * BADGE_RADIUS : 0;
      const at = [this.left + x * this.scale + away, this.top + y * this.scale - away];
      if (drawn.some(other => Math.hypot(other[0] - at[0], other[1] - at[1]) < 1.8 * BADGE_RADIUS)) continue;
      drawn.push(at);
      pen.beginPath();
      pen.arc(...at, BADGE_RADIUS, 0, 2 * Math.PI);
      Object.assign(pen, { fillStyle: colour }).fill();
      Object.assign(pen, { fillStyle: COLOUR.ground }).fillText(label, ...at);
    }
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
    const text = room > 7 && fits(group.titles, UPRIGHT_ROOM);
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
      this.write(node.labels ??= labelsOf(node), node.x + TILE.width / 2, node.y + TILE.height / 2, TILE.width * scale - 4,
        node.absent ? COLOUR.faint : COLOUR.text);
    }
    pen.font = font(11);
    for (const group of this.layout.groups) this.drawTitle(group);
    for (const { a, b, links } of this.layout.bundles.filter(bundle => bundle.isBand)) {
      const [upper, lower] = a.y < b.y ? [a, b] : [b, a];
      const routed = links.filter(link => this.scene.crossed?.has(link)).length, all = count(links.length, "link");
      this.write(routed ? [`${digits(routed)} of ${all}`, count(routed, "link")] : [all],
        (a.x + a.width / 2 + b.x + b.width / 2) / 2,
        (upper.y + upper.height + lower.y) / 2, Math.min(a.width, b.width) * scale * 0.8, COLOUR.faint);
    }
  }
}
