/* Time as an axis with marks for events: under the picture, and under a link's plots. */

const STRIP = { bins: 120, height: 28, wide: 620 };
const TONE_ORDER = ["", "fine", "held", "warning", "error"];

const percent = share => (100 * share).toFixed(2) + "%";
const shareOf = ({ from, to }, time) => (time - from) / (to - from);

/* The line at `y` that marks stand on, and the times along it. */
function timeAxis({ from, to }, y, ticks) {
  const labels = Array.from({ length: ticks + 1 }, (_, i) => {
    const anchor = i === 0 ? "start" : i === ticks ? "end" : "middle";
    const text = timeText(from + ((to - from) * i) / ticks).replace(/:\d\d$/, "");
    return shape("text", { x: percent(i / ticks), y: y + 13, "text-anchor": anchor }, text);
  });
  return [shape("rect", { class: "rule", y, width: "100%", height: 1 }), ...labels];
}

/* It is taller for more events, and leads to the gravest of them. */
function eventMark(events, bin, height) {
  const gravest = events.reduce((a, b) => (TONE_ORDER.indexOf(b.tone) > TONE_ORDER.indexOf(a.tone) ? b : a));
  const tone = events.some(event => event.key === view.event) ? "chosen" : gravest.tone;
  const more = events.length > 1 && `and ${digits(events.length - 1)} more`;
  const tall = Math.round(height * Math.min(1, 0.4 + Math.log2(events.length) / 8));
  const x = percent(bin / STRIP.bins);
  return shape(
    "g",
    { class: tone, "data-change": JSON.stringify({ ...choiceOfEvent(gravest), list: "timeline" }) },
    shape("title", "", joined([timeText(gravest.time), gravest.event, gravest.subject, more], " ")),
    shape("rect", { class: "reach", x, width: percent(1 / STRIP.bins), height }),
    shape("rect", { class: "bar", x, y: height - tall, width: percent(0.8 / STRIP.bins), height: tall }),
  );
}

function eventMarks(events, period, height) {
  const bins = new Map();
  for (const event of events) {
    const bin = Math.max(0, Math.min(Math.floor(shareOf(period, event.time) * STRIP.bins), STRIP.bins - 1));
    if (!bins.has(bin)) bins.set(bin, []);
    bins.get(bin).push(event);
  }
  return [...bins].map(([bin, own]) => eventMark(own, bin, height));
}

function showStrip({ model, timeline: { events, begins } }) {
  const period = periodOf(model);
  const unread = begins ? shareOf(period, begins) : 0;
  const why = shape("title", "", "There are too many events to show those before this");
  patch(byId("strip"), [
    unread > 0 && shape("rect", { class: "rule", width: percent(unread), height: STRIP.height }, why),
    ...timeAxis(period, STRIP.height, byId("strip").clientWidth > STRIP.wide ? 4 : 2),
    ...eventMarks(events, period, STRIP.height),
  ]);
}
