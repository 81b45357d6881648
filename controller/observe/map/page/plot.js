/* A link's counters over time: a small plot for each counter that rose, at each end, over one axis of time. */

const PLOT = { height: 34, columns: 120, lifetime: 4 * REFRESH_MS };

/* Rates, since older samples are longer. Data count units of four bytes. */
const RATES = {
  transmit_data: { title: "sent", perSecond: 32, text: rate => bitRateText(rate) },
  transmit_wait: { title: "transmit_wait", perSecond: 1, text: rate => `${roughly(rate)} ticks/s`, tone: "warning" },
};
const errorRate = title => ({
  title,
  perSecond: 3600,
  text: rate => `${roughly(rate)}/h`,
  tone: "error",
  hasSum: true,
});

function bitRateText(rate) {
  const power = Math.max(0, Math.min(Math.floor(Math.log10(rate) / 3), 4));
  return `${Number((rate / 1000 ** power).toPrecision(3))} ${["", "k", "M", "G", "T"][power]}b/s`;
}

/* It covers the time that was observed, and at least a column, so that a short burst shows in a long span. */
function barOf(point, period, share, rateText) {
  const right = Math.min(shareOf(period, point.to), 1);
  const left = Math.max(0, Math.min(shareOf(period, point.from), right - 1 / PLOT.columns));
  const height = Math.max(1, Math.round(share * PLOT.height));
  const box = { x: percent(left), width: percent(right - left), y: PLOT.height + 1 - height, height };
  const title = shape("title", "", `${timeText(point.from)} to ${timeText(point.to)}: ${rateText}`);
  return shape("rect", { class: share ? "bar" : "floor", ...box }, title);
}

/* Where nobody polled, it has no floor. */
function plotOf({ end, points }, counter, period) {
  const { title, perSecond, text, tone, hasSum } = RATES[counter] || errorRate(counter);
  const riseOf = point => point.rises[counter] || 0;
  const rateOf = point => (riseOf(point) * perSecond) / point.seconds;
  const peak = Math.max(...points.map(rateOf));
  const sum = points.reduce((total, point) => total + riseOf(point), 0);
  const figures = joined([hasSum && `+${digits(sum)}`, `peak ${text(peak)}`], ", ");
  const name = `${title} at ${plainName(end)}`;
  const bars = points.map(point => barOf(point, period, rateOf(point) / peak, text(rateOf(point))));
  return element(
    "figure",
    { class: tone, "data-key": name },
    element("figcaption", "", element("span", "", name), element("span", "faint", figures)),
    shape("svg", { class: "plot", role: "img", "aria-label": `${name}: ${figures}` }, ...bars),
  );
}

/* Returns the answer about one end of a link, with the `points` that lie in the period. */
function readSeries(model, end, period) {
  const answer = answerTo(model, "counters", { node: end.node.guid, port: end.number }, PLOT.lifetime);
  const points = (answer.value?.points || []).map(point => ({
    ...point,
    from: Date.parse(point.to) - 1000 * point.seconds,
    to: Date.parse(point.to),
  }));
  return { ...answer, end, points: points.filter(point => point.to > period.from) };
}

function whyNoPlot(series) {
  if (series.some(each => each.error)) return series.find(each => each.error).error;
  if (series.some(each => !each.value)) return "Reading…";
  return series.some(each => each.points.length)
    ? "No counter rose at either end."
    : "No samples are stored for this time.";
}

/* `ends` are the link's, and `events` its own. Errors come first. */
function plotsOf(model, ends, events) {
  const period = periodOf(model);
  const series = ends
    .filter(end => end.node.guid)
    .map(end => readSeries(model, end, period))
    .filter(each => each.value || model.about.live);
  const risen = ({ points }) => points.flatMap(point => Object.keys(point.rises));
  const counters = [...new Set(series.flatMap(risen))].sort((a, b) => (a in RATES) - (b in RATES) || byName(b, a));
  const plots = counters.flatMap(counter =>
    series.filter(each => risen(each).includes(counter)).map(each => plotOf(each, counter, period)),
  );
  const axis = shape("svg", "plot axis", ...timeAxis(period, 10, 2), ...eventMarks(events, period, 10));
  if (!series.length) return [];
  return titled(
    `Counters over ${view.span}`,
    plots.length ? [...plots, element("figure", "", axis)] : [note(whyNoPlot(series))],
  );
}
