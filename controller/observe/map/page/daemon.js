/* Where the data come from: a daemon, which is asked again and again; or else what the report has put in the page. */

const REFRESH_MS = 5000;
const PATIENCE_MS = 20000;

/* `trouble` says why the page may be out of date, and `heard` when it last was not. */
const contact = { trouble: "", heard: 0 };

/* By path: { value, error, due }. */
const answers = new Map();

const request = path => fetch(path, { cache: "no-cache", signal: AbortSignal.timeout(PATIENCE_MS) });

/* A daemon's listener answers even when its loop is stuck, so /healthz says whether the map can be trusted. */
async function checkDaemon(version, load) {
  const [map, life] = await Promise.all([request("map.json"), request("healthz")]);
  if (!map.ok) throw new Error(map.statusText);
  const verdict = await life.text();
  if (map.headers.get("ETag") !== version) load(await map.json());
  Object.assign(contact, life.ok ? { trouble: "", heard: Date.now() } : { trouble: `The daemon is ${verdict.trim()}` });
  return map.headers.get("ETag");
}

async function follow(load, version) {
  try {
    version = await checkDaemon(version, load);
  } catch {
    contact.trouble = "The daemon does not answer";
  }
  setTimeout(follow, REFRESH_MS, load, version);
  dispatchEvent(new Event("news"));
}

async function fetchAnswer(path, answer, lifetime) {
  try {
    const reply = await request(path);
    const isBusy = reply.status === 429;
    if (!isBusy)
      Object.assign(
        answer,
        reply.ok ? { value: await reply.json(), error: "" } : { value: null, error: await reply.text() },
      );
    answer.due = Date.now() + (isBusy ? REFRESH_MS / 2 : lifetime);
  } catch {
    Object.assign(answer, {
      error: answer.value ? "" : "The daemon does not answer.",
      due: Date.now() + REFRESH_MS / 2,
    });
  }
  dispatchEvent(new Event("news"));
}

/*
 * The latest answer to a question about the view's span: { value, error }, with neither while it is awaited. The daemon
 * is asked if there is none, or only one older than `lifetime`.
 */
function answerTo({ about }, topic, question, lifetime) {
  if (!about.live) return { value: about.answers[joined([topic, question.node, question.port], " ")] };
  const path = `${topic}?${new URLSearchParams({ since: view.span, ...question })}`;
  const now = Date.now();
  for (const [other, { due }] of answers) if (other !== path && due < now - 60 * REFRESH_MS) answers.delete(other);
  if (!answers.has(path)) answers.set(path, { due: 0 });
  const answer = answers.get(path);
  if (answer.due <= now) fetchAnswer(path, Object.assign(answer, { due: Infinity }), lifetime);
  return answer;
}

/* The view's span, in milliseconds since 1970. */
function periodOf({ about }) {
  const to = about.live ? Date.now() : about.made * 1000 + 1000;
  return { from: to - SPAN_SECONDS[view.span] * 1000, to };
}
