/* What happened and when, and where in the picture. */

const EVENT_TONES = {
  "link-down": "error",
  "link-up": "fine",
  release: "fine",
  hold: "held",
  "link-retrained": "warning",
};
const MOST_PLACES = 8; // an event of more ports, such as a revision, leads to none of them

/* A switch's end of a link is the better place for it, since that outlasts a host. */
function readEvent(model, event) {
  const named = (event.ports || []).map(
    ({ node_guid: guid, node, port }) => findSpot(model, `${guid}:${port}`) || findSpot(model, `${node}:${port}`),
  );
  const spots = [...named, event.subject && findSpot(model, event.subject)].filter(Boolean);
  return {
    ...event,
    spots,
    spot: spots.length > MOST_PLACES ? undefined : spots.find(spot => spot.node.isSwitch) || spots[0],
    time: Date.parse(event.time),
    key: joined([event.time, event.event, event.subject], " "),
    tone: EVENT_TONES[event.event] || (TONES.includes(event.level) ? event.level : ""),
  };
}

/*
 * Returns { events, routine, begins, error }, with the newest first. `routine` counts those that may be left out, and
 * `begins` is set if there are earlier ones. `place` is a { node, port } of the daemon's, or empty for all.
 */
function readTimeline(model, place = {}) {
  const { value, error } = answerTo(model, "timeline", place, REFRESH_MS / 2);
  const { from } = periodOf(model);
  const all = (value?.events || []).filter(event => model.about.live || Date.parse(event.time) >= from);
  const notable = all.filter(event => !event.routine && (event.event !== "audit" || event.level !== "info"));
  return {
    events: (view.routine ? all : notable).map(event => readEvent(model, event)).reverse(),
    routine: all.length - notable.length,
    begins: value?.more && all.length === value.events.length && Date.parse(all[0]?.time),
    error: error || value?.problem,
  };
}

function concerns(event, { node, port }) {
  const ends = port && endsAt(port);
  return event.spots.some(spot =>
    port
      ? ends.some(end => (spot.port ? spot.port === end : spot.node === end.node && event.tone))
      : spot.node === node || (spot.port && farEnd(spot.port)?.node === node),
  );
}

/* The timeline of the whole fabric may be cut short, so a node's own is asked for too. */
function eventsAt(scene, spot) {
  const own = spot.node.guid
    ? readTimeline(scene.model, { node: spot.node.guid, port: spot.port?.number || 0 }).events
    : [];
  const known = new Set(own.map(event => event.key));
  return [...own, ...scene.timeline.events.filter(event => !known.has(event.key) && concerns(event, spot))].sort(
    (a, b) => b.time - a.time,
  );
}

const choiceOfEvent = event => ({ ...(event.spot && choiceOf(event.spot)), event: event.key });

function eventRow(event) {
  return row({
    tone: event.tone,
    title: `${timeText(event.time)} ${event.subject || ""}`,
    tag: event.event,
    key: event.key,
    lines: [joined([event.message, event.cause && `(${event.cause})`], " ")],
    isChosen: event.key === view.event,
    change: choiceOfEvent(event),
  });
}

function timelineList({ timeline: { events, routine, begins, error } }) {
  const chosen = events.findIndex(event => event.key === view.event);
  return [
    heading(`${count(events.length, "event")} ${begins ? "since " + timeText(begins) : "in " + view.span}`),
    note(error),
    note(begins && "Earlier ones are in the details of their nodes, and in fabctl events."),
    routine > 0 &&
      button(
        "link",
        "routine",
        { routine: view.routine ? "" : "shown" },
        `${view.routine ? "Hide" : "Show"} ${count(routine, "step")} that fabctl took in response`,
      ),
    ...rows("timeline", events, eventRow, Math.max(PAGE_OF_ROWS, chosen + 1)),
  ];
}

/* The places of the events, each in the colour of its latest. */
function timelinePointers({ events }) {
  const latest = new Map();
  for (const { spot, tone } of events.filter(event => event.spot && event.tone)) {
    const place = spot.port?.link || spot.port || spot.node;
    if (!latest.has(place)) latest.set(place, { spot, colour: COLOUR[tone] });
  }
  return [...latest.values()].slice(0, MANY_MARKED);
}
