#include "controller/observe/explain/analysis.h"
#include "policies/cabling/summary.h"
#include "policies/traffic/servers.h"
#include "schema/base/bitset.h"
#include "schema/base/text.h"
#include "schema/fabric/place.h"

enum { LONGEST_POLL_MS = 30000 };

const char *analysis_place(const struct analysis *analysis, uint32_t port)
{
	const char *name = port_name(analysis->arena, analysis->scope, port);
	const char *label = port_label_and_cable(analysis->arena, analysis->fabric, port);

	return label ? arena_printf(analysis->arena, "%s (%s)", name, label) : name;
}

const char *analysis_word(struct arena *arena, const char *name)
{
	bool is_plain = !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.:/")];

	return is_plain ? name : arena_adopt(arena, g_shell_quote(name), g_free);
}

const char *analysis_time(struct arena *arena, int64_t time_ms)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(time_ms / 1000);

	return time ? arena_adopt(arena, g_date_time_format_iso8601(time), g_free) : "an unknown time";
}

const char *analysis_span(const struct analysis *analysis, bool of_history)
{
	const struct explain_history *history = analysis->inputs->history;
	const struct health *health = analysis->inputs->health;

	if (of_history)
		return arena_printf(analysis->arena, "since %s",
				    analysis_time(analysis->arena, history->periods.count
									   ? history->periods.items[0].begins_ms
									   : history->since_ms));
	return health->basis == JUDGE_SAMPLE
		       ? arena_printf(analysis->arena, "in a sample of %.1f s", (double)health->sample_ms / 1000)
		       : "since the counters were last cleared";
}

void analysis_add(const struct analysis *analysis, struct cause cause)
{
	if (!cause.subject)
		cause.subject = port_name(analysis->arena, analysis->scope, cause.port);
	vec_push(&analysis->result->causes, cause);
}

void analysis_add_gap(const struct analysis *analysis, const char *subject, const char *evidence)
{
	analysis->result->incomplete = true;
	analysis_add(analysis,
		     (struct cause){ CAUSE_UNKNOWN, RANK_CONTEXT, INFINITY, NONE, subject, .evidence = evidence });
}

static void find_absent_hosts(const struct analysis *analysis)
{
	const struct host_list *hosts = analysis->inputs->hosts;
	struct arena *arena = analysis->arena;

	if (hosts->missing.count) {
		const char *names = names_summary(arena, hosts->missing.items, hosts->missing.count);

		analysis_add(analysis, (struct cause){ CAUSE_MISSING, RANK_CUT_OFF, INFINITY, NONE, names,
						       arena_printf(arena, "%s %s not in the fabric", names,
								    hosts->missing.count == 1 ? "is" : "are"),
						       .remedy = "check the name, and the host's power, driver and "
								 "cable; `fabctl events` says when it went" });
	}
	vec_each(port, &hosts->ports) {
		struct cause cause = { CAUSE_UNREACHABLE, RANK_CUT_OFF, .score = INFINITY, .port = *port };

		if (port_on_switch(analysis->fabric, *port))
			continue;
		if (port_is_quarantined(analysis->scope, *port)) {
			cause.evidence = "the host is in quarantine, and so in no tenant";
			cause.remedy = "run the job without it, or end that with `fabctl release`";
		} else if (!port_passes_traffic(analysis->fabric, *port)) {
			cause.evidence = "the host's link is not Active";
			cause.remedy = "see `fabctl status`, or `fabctl doctor` if no manager runs here";
		}
		if (cause.evidence)
			analysis_add(analysis, cause);
	}
}

/* With no file to say what a server should have, the others are a hint, but they may be of another kind. */
static void note_small_servers(const struct analysis *analysis)
{
	g_autoptr(GHashTable) sizes = g_hash_table_new(g_str_hash, g_str_equal);
	VEC(const char *) small = { 0 };
	size_t largest = 0;
	GHashTableIter each;
	void *server, *size;

	vec_each(port, &analysis->inputs->hosts->ports) {
		char *name = arena_strdup(analysis->arena,
					  analysis->scope->identity->name[fabric_port(analysis->fabric, *port)->node]);

		name[server_name_length(name)] = 0;
		size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(sizes, name)) + 1;

		g_hash_table_insert(sizes, name, GSIZE_TO_POINTER(count));
		largest = MAX(largest, count);
	}
	for (g_hash_table_iter_init(&each, sizes); g_hash_table_iter_next(&each, &server, &size);)
		if (GPOINTER_TO_SIZE(size) < largest)
			vec_push(&small, server);
	if (small.count && 2 * small.count <= g_hash_table_size(sizes))
		analysis_add(analysis,
			     (struct cause){
				     CAUSE_MISSING, RANK_CONTEXT, 0, NONE,
				     names_summary(analysis->arena, small.items, small.count),
				     .evidence = arena_printf(analysis->arena,
							      "fewer adapters are up than the %zu of the other servers",
							      largest) });
	vec_free(&small);
}

static void find_dead_ends(const struct analysis *analysis)
{
	struct arena *arena = analysis->arena;

	vec_each(end, &analysis->inputs->crossings->dead_ends) {
		const char *name = port_name(arena, analysis->scope, end->port);
		const char *routes = arena_printf(arena, "%s route%s, such as one to %s,", text_count(end->routes).text,
						  text_plural(end->routes), port_name(arena, analysis->scope, end->to));

		if (port_hides_device(analysis->fabric, end->port))
			analysis_add_gap(analysis, name,
					 arena_printf(arena,
						      "%s cannot be followed past %s, whose far end does not answer",
						      routes, name));
		else
			analysis_add(analysis,
				     (struct cause){
					     CAUSE_UNREACHABLE, RANK_CUT_OFF, (double)end->routes, end->port,
					     .evidence = arena_printf(arena, "%s cannot get past %s", routes, name),
					     .remedy = "`fabctl trace` says why, and `fabctl plan` shows the repair" });
	}
}

static void find_gaps(const struct analysis *analysis)
{
	const struct explain_inputs *inputs = analysis->inputs;
	VEC(const char *) names = { 0 };

	if (inputs->history && inputs->history->problem)
		analysis_add_gap(analysis, "history", inputs->history->problem);
	if (inputs->history_has_stopped)
		analysis_add_gap(analysis, "history",
				 "the latest events and counters are not stored; see `fabctl status`");
	if (!inputs->health) {
		analysis_add_gap(analysis, "counters", "the ports' counters have not been read");
		return;
	}
	vec_each(place, &inputs->health->unread) {
		uint32_t port = fabric_find_place(analysis->fabric, *place);

		if (port != NONE && bitset_has(inputs->crossings->ports, port))
			vec_push(&names, port_name(analysis->arena, analysis->scope, port));
	}
	if (names.count)
		analysis_add_gap(
			analysis, "counters",
			arena_printf(analysis->arena,
				     "%s gave no counters; those need a route from here, and this port to be a full "
				     "member of the default partition",
				     names_summary(analysis->arena, names.items, names.count)));
	vec_free(&names);
}

static int worst_first(const void *a, const void *b)
{
	const struct cause *x = a, *y = b;
	int order = COMPARE(x->rank, y->rank);

	if (!order && x->rank == RANK_CONTEXT)
		order = COMPARE(y->kind, x->kind);
	if (!order)
		order = COMPARE(y->score, x->score);
	if (!order)
		order = text_compare_natural(x->subject, y->subject);
	return order ? order : strcmp(x->evidence, y->evidence);
}

/* Only the daemon's own polls go into the history. A restart in a week is no reason to go by totals of years. */
static bool history_covers(const struct explain_inputs *inputs)
{
	const struct explain_history *history = inputs->history;

	if (!history || !history->periods.count || inputs->history_has_stopped ||
	    inputs->health->basis != JUDGE_LAST_HOUR)
		return false;
	const struct counted_period *whole = history->periods.items;

	return whole->begins_ms <= history->since_ms &&
	       whole->unobserved_ms <= MAX((history->now_ms - whole->begins_ms) / 20, LONGEST_POLL_MS);
}

const struct explanation *explain(struct arena *arena, const struct explain_inputs *inputs)
{
	struct explanation *result = arena_copy(arena, &(struct explanation){ .inputs = *inputs }, sizeof *result);
	const struct explain_history *history = inputs->history;
	const struct analysis analysis = { arena, inputs->scope, inputs->scope->fabric, inputs, result };

	result->counts_totals = inputs->health && !history_covers(inputs);
	find_absent_hosts(&analysis);
	note_small_servers(&analysis);
	find_dead_ends(&analysis);
	find_errors(&analysis);
	find_slow_links(&analysis);
	find_congestion(&analysis);
	if (history) {
		find_reroutes(&analysis);
		find_revisions(&analysis);
	}
	find_gaps(&analysis);
	vec_sort(&result->causes, worst_first);
	vec_each(cause, &result->causes)
		result->cause_count += cause->rank != RANK_CONTEXT;
	arena_adopt(arena, result->causes.items, g_free);
	return result;
}
