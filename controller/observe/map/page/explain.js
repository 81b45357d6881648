/* What `fabctl explain` says of some hosts: its causes as a list, and their routes on the picture. */

const EXPLANATION_LIFETIME_MS = 60000;
const MOST_BADGES = 20;

const canExplain = ({ about }) => Boolean(about.live || about.answers.explain);

/* Returns { error }, and once there is an answer its members too, with `crossed`, the set of links. */
function readExplanation(model) {
  if (model.about.live && !view.hosts.trim()) return {};
  // A job is judged from its start.
  const hosts = view.hosts.trim();
  const question = hosts.startsWith("job:") ? { hosts, since: "" } : { hosts };
  const { value, error } = answerTo(model, "explain", question, EXPLANATION_LIFETIME_MS);
  if (!value) return { error: error || "Following the routes…" };
  const spotOfEnd = end => end && findSpot(model, `${end.node_guid}:${end.port}`);
  const place = cause => ({ ...cause, spot: spotOfEnd(cause.ends?.[0]) || findSpot(model, cause.subject) });
  return {
    summary: value.summary,
    causes: value.findings.map(place),
    context: value.context.map(place),
    crossed: new Set(
      value.crossed.map(([guid, number]) => findPort(model.byGuid.get(guid), number)?.link).filter(Boolean),
    ),
  };
}

function causeRow(scene, cause, title, tone) {
  return spotRow(scene, cause.spot, {
    tone,
    title,
    tag: cause.kind,
    key: `${cause.kind} ${cause.title}`,
    lines: [
      cause.evidence,
      cause.shared_with.length && `Shared with ${cause.shared_with.join(", ")}`,
      cause.remedy && `Remedy: ${cause.remedy}`,
    ],
  });
}

function explainList(scene) {
  const { summary, causes, context, error } = scene.explanation;
  if (!summary)
    return [
      heading("Why are these hosts slow?"),
      note(error || "Name them above: a Slurm host list, a selector, partition:NAME or job:NAME."),
    ];
  return [
    heading(count(causes.length, "cause")),
    note(
      `${summary.hosts}: ${count(summary.adapters, "adapter")}, whose routes cross ${count(summary.links, "link")}.`,
    ),
    note(summary.since && `Since ${timeText(Date.parse(summary.since))}.`),
    !summary.complete && note("Something that may hide a cause could not be read."),
    ...rows("causes", causes, (cause, i) =>
      causeRow(scene, cause, `${i + 1}. ${cause.title}`, i ? "warning" : "error"),
    ),
    ...titled(
      "Context",
      rows("context", context, cause => causeRow(scene, cause, cause.title, "")),
    ),
  ];
}

function explainPointers({ explanation: { causes = [] } }) {
  return causes
    .slice(0, MANY_MARKED)
    .map(({ spot }, i) => ({
      spot,
      colour: i ? COLOUR.warning : COLOUR.error,
      label: i < MOST_BADGES && String(i + 1),
    }))
    .filter(pointer => pointer.spot);
}
