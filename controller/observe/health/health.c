#include "controller/observe/health/health.h"

#include "schema/base/bitset.h"
#include "schema/base/text.h"
#include "schema/fabric/place.h"

struct judge {
	const struct health_inputs *inputs;
	struct health *health;
	struct spec_threshold thresholds[COUNTER_COUNT];
};

/* One counter against one of its limits. */
struct measure {
	double share;
	bool passed, is_rate;
	uint64_t value, limit;
	enum counter counter;
	unsigned end;
};

uint32_t health_watched(const struct spec *spec)
{
	uint32_t watched = 0;

	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
		struct spec_threshold threshold = spec_threshold_of(spec, counter);

		watched |= (uint32_t)(threshold.total || threshold.per_hour) << counter;
	}
	return watched;
}

static uint64_t hourly(const struct health_inputs *inputs, uint64_t rise)
{
	if (inputs->basis != JUDGE_SAMPLE)
		return rise;
	double rate = (double)rise * HOUR_MS / (double)MAX(inputs->sample_ms, 1);

	return rate >= (double)UINT64_MAX ? UINT64_MAX : (uint64_t)rate;
}

static void keep_worse(struct measure *worst, struct measure measure)
{
	if (measure.passed != worst->passed ? measure.passed : measure.share > worst->share)
		*worst = measure;
}

static void judge_counter(const struct judge *judge, struct counter_health *counter, struct measure about,
			  struct measure *worst)
{
	const struct spec_threshold *threshold = &judge->thresholds[about.counter];
	enum health_basis basis = judge->inputs->basis;
	uint64_t shown = basis == JUDGE_SAMPLE ? counter->per_hour : counter->total;

	/* Without a limit it ranks below all that have one. Every busy link waits, so that alone is no news. */
	if ((shown || counter->saturated) &&
	    (about.counter != COUNTER_TRANSMIT_WAIT || threshold->total || threshold->per_hour))
		keep_worse(worst, (struct measure){ ((double)shown + 1) * 1e-40, false, basis == JUDGE_SAMPLE, shown, 0,
						    about.counter, about.end });
	for (unsigned is_rate = 0; is_rate < 2; is_rate++) {
		about.is_rate = is_rate;
		about.value = is_rate ? counter->per_hour : counter->total;
		about.limit = is_rate ? threshold->per_hour : threshold->total;
		if (!about.limit || basis == (is_rate ? JUDGE_TOTALS : JUDGE_SAMPLE))
			continue;
		about.share = (double)about.value / (double)about.limit;
		/* A saturated counter cannot reach a limit that lies above its top, though the errors may have. */
		about.passed = about.value > about.limit || (counter->saturated && !is_rate);
		/* Nor has it a rate, unless it is cleared. That is no clean bill. */
		if (counter->saturated && is_rate && !about.passed) {
			judge->health->rates_unknown++;
			about.share = 1;
		}
		counter->passed |= about.passed;
		keep_worse(worst, about);
	}
}

static void judge_end(const struct judge *judge, struct link_health *link, unsigned end, struct measure *worst)
{
	struct port_health *port = &link->ends[end];
	const struct reading *reading = &judge->inputs->readings[port->port];
	const struct port_history *history =
		counter_history_find(judge->inputs->history, judge->inputs->scope->fabric, port->port);

	port->answered = reading->outcome == READING_TAKEN;
	port->signal = signal_read(judge->inputs->scope->fabric, port->port, judge->inputs->earlier);
	judge->health->fast_ports += port_rate(judge->inputs->scope->fabric, port->port).speed >= SPEED_HDR;
	judge->health->rated_ports += signal_has_rate(&port->signal);
	for (enum counter counter = 0; history && counter < COUNTER_COUNT; counter++) {
		port->counters[counter] =
			(struct counter_health){ .total = counter_history_tally(history, counter).total,
						 .per_hour = hourly(judge->inputs,
								    counter_history_recent(history, counter)),
						 .saturated = reading->saturated >> counter & 1 };
		if (counter_history_tally(history, counter).total)
			judge_counter(judge, &port->counters[counter],
				      (struct measure){ .counter = counter, .end = end }, worst);
	}
}

static const char *state_evidence(const struct judge *judge, const struct measure *worst, bool saturated)
{
	const char *span = judge->inputs->basis == JUDGE_SAMPLE ? " an hour" : " in the last hour";
	struct arena *arena = judge->health->arena;

	return arena_printf(arena, "%s %s%s%s%s", counter_name(worst->counter), text_count(worst->value).text,
			    worst->is_rate ? span : "", saturated ? " (saturated)" : "",
			    worst->limit ? arena_printf(arena, ", limit %s", text_count(worst->limit).text) : "");
}

/* Every fast link has raw errors, so a rate is news only over its limit. Returns the evidence if it outranks `worst`.
 */
static const char *judge_signals(const struct judge *judge, const struct link_health *link, struct measure *worst)
{
	const struct spec_limits *limits = &judge->inputs->scope->spec->health.limits;
	const char *evidence = NULL;

	for (unsigned end = 0; end < 2; end++) {
		const struct port_signal *signal = &link->ends[end].signal;
		struct signal_verdict verdict = signal_judge(signal, limits);

		if (verdict.share > 1 && (!worst->passed || (evidence && verdict.share > worst->share))) {
			*worst = (struct measure){ verdict.share, true, .end = end };
			evidence = signal_evidence(judge->health->arena, signal, verdict.which, limits);
		} else if (signal->uncorrectable_blocks > 0 && !(worst->share > 0)) {
			*worst = (struct measure){ signal->uncorrectable_blocks * 1e-40, .end = end };
			evidence = arena_printf(judge->health->arena, "fec_uncorrectable_blocks %.0f",
						signal->uncorrectable_blocks);
		}
	}
	return evidence;
}

static void judge_link(const struct judge *judge, uint32_t port, uint32_t peer)
{
	const struct scope *scope = judge->inputs->scope;
	struct health *health = judge->health;
	struct link_health link = { .ends = { { .port = port }, { .port = peer } } };
	struct measure worst = { 0 };

	judge_end(judge, &link, 0, &worst);
	judge_end(judge, &link, 1, &worst);
	const char *by_signal = judge_signals(judge, &link, &worst);

	if (!(worst.share > 0))
		return;
	if (worst.end) {
		struct port_health other = link.ends[0];

		link.ends[0] = link.ends[1];
		link.ends[1] = other;
	}
	for (struct port_health *end = link.ends; end < link.ends + 2; end++) {
		end->node_guid = port_node(scope->fabric, end->port)->guid;
		end->number = fabric_port(scope->fabric, end->port)->number;
		end->name = arena_strdup(health->arena, port_name(health->arena, scope, end->port));
		end->label = port_label(health->arena, scope->fabric, end->port);
		g_strlcpy(end->serial, port_module(scope->fabric, end->port).serial, sizeof end->serial);
	}
	link.score = worst.share;
	link.passed = worst.passed;
	link.out_of_service = scope->identity->use[port] != USE_NORMAL;
	link.by_error_rate = by_signal && link.passed;
	link.evidence =
		by_signal ? by_signal : state_evidence(judge, &worst, link.ends[0].counters[worst.counter].saturated);
	link.at = by_signal ? scope->spec->health.at : judge->thresholds[worst.counter].at;
	link.at.file = link.at.file ? arena_strdup(health->arena, link.at.file) : NULL;
	health->passed_links += link.passed;
	vec_push(&health->links, link);
}

static void judge_waiting(const struct judge *judge, uint32_t port)
{
	const struct scope *scope = judge->inputs->scope;
	const struct reading *reading = &judge->inputs->readings[port];
	const struct port_history *history = counter_history_find(judge->inputs->history, scope->fabric, port);
	struct health *health = judge->health;

	if (reading->outcome != READING_TAKEN || !history ||
	    !counter_history_tally(history, COUNTER_TRANSMIT_WAIT).total)
		return;
	struct waiting waiting =
		judge->inputs->basis == JUDGE_SAMPLE
			? waiting_judge(scope->fabric, port, counter_history_recent(history, COUNTER_TRANSMIT_WAIT),
					counter_history_recent(history, COUNTER_TRANSMIT_DATA))
			: waiting_judge(scope->fabric, port,
					counter_history_tally(history, COUNTER_TRANSMIT_WAIT).total,
					counter_history_tally(history, COUNTER_TRANSMIT_DATA).total);

	/* Months of free traffic in the totals would hide what is happening now. */
	struct waiting latest =
		waiting_judge(scope->fabric, port, counter_history_tally(history, COUNTER_TRANSMIT_WAIT).latest_rise,
			      counter_history_tally(history, COUNTER_TRANSMIT_DATA).latest_rise);
	bool is_of_last_poll = judge->inputs->basis == JUDGE_LAST_HOUR && latest.congested;

	if (is_of_last_poll)
		waiting = latest;
	if (waiting_is_unknown(&waiting, reading_was_saturated(reading, COUNTER_TRANSMIT_WAIT),
			       reading_was_saturated(reading, COUNTER_TRANSMIT_DATA)))
		vec_push(&health->waits_unknown, port_place(scope->fabric, port));
	else if (waiting.congested)
		vec_push(&health->congested,
			 (struct congested_port){
				 port_place(scope->fabric, port),
				 arena_strdup(health->arena, port_name(health->arena, scope, port)),
				 arena_strdup(health->arena,
					      port_name(health->arena, scope, fabric_port(scope->fabric, port)->peer)),
				 waiting, is_of_last_poll });
}

static int longest_wait_first(const void *a, const void *b)
{
	const struct congested_port *x = a, *y = b;
	int order = COMPARE(y->waiting.seconds, x->waiting.seconds);

	return order ? order : text_compare_natural(x->name, y->name);
}

static int worst_first(const void *a, const void *b)
{
	const struct link_health *x = a, *y = b;
	int order = x->passed != y->passed ? COMPARE(y->passed, x->passed) : COMPARE(y->score, x->score);

	return order ? order : text_compare_natural(x->ends[0].name, y->ends[0].name);
}

struct health *health_judge(const struct health_inputs *inputs)
{
	const struct fabric *fabric = inputs->scope->fabric;
	struct health *health = g_atomic_rc_box_new0(struct health);
	struct judge judge = { .inputs = inputs, .health = health };
	uint32_t last_silent = NONE;

	*health = (struct health){ .arena = arena_new(), .basis = inputs->basis, .sample_ms = inputs->sample_ms };
	memcpy(health->sums, inputs->history->sums, sizeof health->sums);
	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
		judge.thresholds[counter] = spec_threshold_of(inputs->scope->spec, counter);
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (inputs->ports && !bitset_has(inputs->ports, p))
			continue;
		const struct port *port = fabric_port(fabric, p);
		bool silent = inputs->readings[p].outcome == READING_SILENT || port->fault == FAULT_SILENT;

		health->ports_read += inputs->readings[p].outcome == READING_TAKEN;
		health->ports_silent += silent;
		if (silent)
			vec_push(&health->unread, port_place(fabric, p));
		if (port->fault == FAULT_SILENT) {
			vec_push(&health->silent, arena_printf(health->arena, "the device at %s",
							       port_name(health->arena, inputs->scope, p)));
		} else if (silent && port->node != last_silent) {
			last_silent = port->node;
			vec_push(&health->silent,
				 arena_strdup(health->arena, inputs->scope->identity->name[port->node]));
		}
		if (port->peer != NONE && p < port->peer)
			judge_link(&judge, p, port->peer);
		judge_waiting(&judge, p);
	}
	vec_sort(&health->links, worst_first);
	vec_sort(&health->congested, longest_wait_first);
	health->temperatures_read = heat_check(inputs->scope, &health->heat);
	findings_sort(&health->heat);
	return health;
}

struct health *health_ref(struct health *health)
{
	return g_atomic_rc_box_acquire(health);
}

static void clear_health(void *data)
{
	struct health *health = data;

	vec_free(&health->links);
	vec_free(&health->congested);
	vec_free(&health->waits_unknown);
	vec_free(&health->silent);
	vec_free(&health->unread);
	findings_clear(&health->heat);
	arena_free(health->arena);
}

void health_unref(struct health *health)
{
	if (health)
		g_atomic_rc_box_release_full(health, clear_health);
}
