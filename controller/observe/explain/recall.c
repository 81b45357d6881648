#include "controller/observe/explain/recall.h"

#include "controller/observe/archive/archive.h"
#include "controller/reconcile/state/revision_log.h"
#include "schema/base/bitset.h"
#include "schema/base/json.h"
#include "schema/fabric/place.h"

enum { US_PER_MS = 1000, DEFAULT_HOURS = 24 };

/* Besides the whole time, congestion is looked for within so many minutes before now. */
static const int shorter_minutes[] = { 72 * 60, 24 * 60, 6 * 60, 60, 5 };

struct recall {
	struct arena *arena;
	const struct fabric *fabric;
	struct archive *archive;
	struct explain_history *history;
	VEC(uint32_t) ports; /* both ends of each link that is crossed */
};

/* Adds the period, unless it has no sample or is one that is there already. */
static bool recall_period(const struct recall *recall, int64_t since_ms, GError **error)
{
	struct explain_history *history = recall->history;
	g_autofree struct port_rises *found = g_new0(struct port_rises, recall->ports.count);
	struct archive_period period;

	for (size_t i = 0; i < recall->ports.count; i++)
		found[i].place = port_place(recall->fabric, recall->ports.items[i]);
	if (!archive_rises(recall->archive, since_ms * US_PER_MS, found, recall->ports.count, &period, error))
		return false;
	if (!period.to || (history->periods.count && vec_last(&history->periods)->begins_ms == period.from / US_PER_MS))
		return true;
	uint64_t(*rises)[ARCHIVE_COUNTERS] =
		arena_adopt(recall->arena, g_malloc0_n(recall->fabric->ports.count, sizeof *rises), g_free);

	for (size_t i = 0; i < recall->ports.count; i++)
		memcpy(rises[recall->ports.items[i]], found[i].counters, sizeof *rises);
	history->periods.items[history->periods.count++] =
		(struct counted_period){ period.from / US_PER_MS,
					 (period.to - period.from - period.observed) / US_PER_MS, rises };
	return true;
}

static bool recall_counters(const struct recall *recall, GError **error)
{
	struct explain_history *history = recall->history;
	bool fine = true;

	history->periods.items = arena_array(recall->arena, struct counted_period, G_N_ELEMENTS(shorter_minutes) + 1);
	fine = recall_period(recall, history->since_ms, error);
	for (size_t i = 0; fine && history->periods.count && i < G_N_ELEMENTS(shorter_minutes); i++) {
		int64_t length_ms = (int64_t)shorter_minutes[i] * HOUR_MS / 60, since_ms = history->now_ms - length_ms;

		if (since_ms > history->periods.items[0].begins_ms + MIN(length_ms, HOUR_MS))
			fine = recall_period(recall, since_ms, error);
	}
	return fine;
}

/* Of the links that are crossed, and of those that reroutes have lost. */
static bool recall_drops(const struct recall *recall, GError **error)
{
	static const char *const kinds[] = { "link-down", "link-retrained", NULL };
	struct explain_history *history = recall->history;
	VEC(struct port_place) places = { 0 };

	vec_each(port, &recall->ports)
		vec_push(&places, port_place(recall->fabric, *port));
	vec_each(reroute, &history->reroutes)
		vec_each(link, &reroute->lost)
			vec_push(&places, link->ends[0]);
	if (!places.count)
		return true;
	arena_adopt(recall->arena, places.items, g_free);
	json_auto_t *events = archive_events(recall->archive,
					     &(struct event_filter){ history->since_ms * US_PER_MS, kinds, places.items,
								     .place_count = places.count },
					     error);
	struct link_drop *drops = arena_array(recall->arena, struct link_drop, json_array_size(events));

	history->drops.items = drops;
	for (size_t i = 0; i < json_array_size(events); i++) {
		const json_t *event = json_array_get(events, i);
		uint32_t port = fabric_find_place(recall->fabric,
						  event_port_place(json_array_get(json_object_get(event, "ports"), 0)));

		if (port != NONE && !event_is_planned_work(event))
			drops[history->drops.count++] = (struct link_drop){ port, event_time(event) / US_PER_MS };
	}
	return events;
}

typedef VEC(struct reroute) reroute_list;

static bool take_reroute(void *list, int64_t time, GBytes *record, bool is_routine)
{
	struct reroute reroute;

	if (!reroute_decode(record, &reroute)) {
		reroute_clear(&reroute);
		return false;
	}
	reroute.time_ms = time / US_PER_MS;
	reroute.is_routine = is_routine;
	vec_push((reroute_list *)list, reroute);
	return true;
}

static bool recall_reroutes(const struct recall *recall, GError **error)
{
	struct explain_history *history = recall->history;
	reroute_list found = { 0 };
	bool fine = archive_old_routes(recall->archive, history->since_ms * US_PER_MS, take_reroute, &found, error);

	history->reroutes.items = arena_adopt(recall->arena, found.items, g_free);
	history->reroutes.count = found.count;
	vec_each(reroute, &found)
		arena_adopt(recall->arena, reroute, (GDestroyNotify)reroute_clear);
	return fine;
}

/* Those that brought a spec, and those that moved routes. Thousands by clients may lie between them. */
static bool recall_revisions(const struct recall *recall, const char *state_dir, GError **error)
{
	g_auto(findings_t) damage = { 0 };
	g_autoptr(revision_log_t) log = revision_log_open(state_dir, false, &damage, error);
	VEC(struct revision) found = { 0 };
	struct revision revision = log ? revision_log_head(log) : (struct revision){ 0 };

	while (revision.number && revision.time_ms >= recall->history->since_ms) {
		bool is_spec = revision.spec_since >= revision.number;
		uint64_t before = is_spec ? revision_log_before(log, revision.number) : revision.spec_since;

		if (is_spec)
			vec_push(&found, revision);
		if (!before || !revision_log_recall(log, before, &revision, NULL))
			break;
	}
	vec_each(reroute, &recall->history->reroutes)
		if (log && reroute->revision && revision_log_recall(log, reroute->revision, &revision, NULL) &&
		    revision.spec_since != revision.number)
			vec_push(&found, revision);
	recall->history->revisions.items = arena_adopt(recall->arena, found.items, g_free);
	recall->history->revisions.count = found.count;
	return log;
}

static void recall_history(struct arena *arena, const struct explain_inputs *inputs, const char *state_dir,
			   struct explain_history *history)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(archive_t) archive = archive_open(state_dir, &error);
	struct recall recall = { arena, inputs->scope->fabric, archive, .history = history };

	vec_each(port, &inputs->crossings->links) {
		vec_push(&recall.ports, *port);
		vec_push(&recall.ports, fabric_port(recall.fabric, *port)->peer);
	}
	if (!archive || !recall_counters(&recall, &error) || !recall_reroutes(&recall, &error) ||
	    !recall_drops(&recall, &error) || !recall_revisions(&recall, state_dir, &error))
		history->problem = arena_strdup(arena, error->message);
	vec_free(&recall.ports);
}

const struct explanation *explain_with_history(struct arena *arena, const struct explain_inputs *inputs,
					       const char *state_dir, int64_t since_ms)
{
	struct explain_history *history = arena_array(arena, struct explain_history, 1);
	struct explain_inputs whole = *inputs;

	history->now_ms = g_get_real_time() / US_PER_MS;
	history->since_ms = since_ms                    ? since_ms
			    : inputs->hosts->started_ms ? inputs->hosts->started_ms
							: history->now_ms - (int64_t)DEFAULT_HOURS * HOUR_MS;
	if (state_dir)
		recall_history(arena, inputs, state_dir, history);
	whole.history = history;
	return explain(arena, &whole);
}
