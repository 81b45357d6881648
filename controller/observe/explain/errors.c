/* Links that damage packets, or keep going down. */
#include "controller/observe/explain/analysis.h"
#include "schema/base/text.h"
#include "schema/fabric/place.h"

/* So many times its limit, a count of errors outranks a link that is slow. */
enum { MANY_ERRORS = 10 };

/* What one source says of a link. */
struct counts {
	uint32_t ports[2];
	uint64_t values[2][COUNTER_COUNT];
	double hours; /* over which they were counted; 0 if that is unknown */
	bool is_sample, of_history;
	uint32_t saturated[2];
};

/* One counter at one end, against its limit. */
struct measure {
	double share; /* of the limit; above 1 it is over */
	enum counter counter;
	unsigned end;
	uint64_t limit;
	const struct counts *counts;
};

struct drops {
	unsigned count;
	int64_t last_ms;
};

/* 0 if there is none. A rise must pass neither the limit on totals, nor the hourly one for as many hours. */
static uint64_t limit_of(const struct analysis *analysis, const struct counts *counts, enum counter counter)
{
	struct spec_threshold threshold = spec_threshold_of(analysis->scope->spec, counter);
	double by_rate = (double)threshold.per_hour * MAX(counts->hours, 1);

	if (counts->is_sample)
		return threshold.per_hour;
	if (!counts->of_history || !threshold.per_hour || (threshold.total && (double)threshold.total < by_rate))
		return threshold.total;
	return by_rate < (double)UINT64_MAX ? (uint64_t)by_rate : UINT64_MAX;
}

static struct measure worst_of(const struct analysis *analysis, const struct counts *counts, uint32_t counters)
{
	struct measure worst = { .counts = counts };

	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
		for (unsigned end = 0; end < 2 && counters >> counter & 1; end++) {
			uint64_t limit = counts->values[end][counter] ? limit_of(analysis, counts, counter) : 0;
			double share = limit ? (double)counts->values[end][counter] / (double)limit : 0;

			if (limit && counts->saturated[end] >> counter & 1)
				share = MAX(share, MANY_ERRORS);
			if (share > worst.share)
				worst = (struct measure){ share, counter, end, limit, counts };
		}
	}
	return worst;
}

static struct counts from_history(const struct analysis *analysis, uint32_t port)
{
	const struct explain_history *history = analysis->inputs->history;
	struct counts counts = { { port, fabric_port(analysis->fabric, port)->peer }, .of_history = true };

	if (!history || !history->periods.count)
		return counts;
	counts.hours = (double)(history->now_ms - history->periods.items[0].begins_ms) / HOUR_MS;
	for (unsigned end = 0; end < 2; end++)
		memcpy(counts.values[end], history->periods.items[0].rises[counts.ports[end]],
		       sizeof counts.values[end]);
	return counts;
}

static struct counts from_reading(const struct analysis *analysis, uint32_t port, const struct link_health *link)
{
	struct counts counts = { .ports = { port, fabric_port(analysis->fabric, port)->peer } };

	if (!link)
		return counts;
	counts.is_sample = analysis->inputs->health->basis == JUDGE_SAMPLE;
	for (const struct port_health *at = link->ends; at < link->ends + 2; at++) {
		unsigned end = !port_place_equal(port_place(analysis->fabric, port),
						 (struct port_place){ at->node_guid, at->number });

		for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
			/* One that is saturated rises no more, however bad the link is. */
			if (!analysis->result->counts_totals && !at->counters[counter].saturated)
				continue;
			counts.values[end][counter] = counts.is_sample && !at->counters[counter].saturated
							      ? at->counters[counter].per_hour
							      : at->counters[counter].total;
			counts.saturated[end] |= (uint32_t)at->counters[counter].saturated << counter;
		}
	}
	return counts;
}

static struct cause cause_of(const struct analysis *analysis, enum cause_kind kind, const struct measure *measure)
{
	const struct counts *counts = measure->counts;
	struct cause cause = { kind, RANK_CONTEXT, measure->share, .port = counts->ports[measure->end] };
	bool saturated = counts->saturated[measure->end] >> measure->counter & 1;

	cause.evidence = arena_printf(analysis->arena, "%s %s%s at %s %s, limit %s", counter_name(measure->counter),
				      text_count(counts->values[measure->end][measure->counter]).text,
				      saturated           ? " (saturated)"
				      : counts->is_sample ? " an hour"
							  : "",
				      port_name(analysis->arena, analysis->scope, cause.port),
				      analysis_span(analysis, counts->of_history), text_count(measure->limit).text);
	for (unsigned i = 0; i < 2 && !counts->is_sample; i++)
		cause.counters[i] =
			arena_copy(analysis->arena, counts->values[measure->end ^ i], sizeof counts->values[0]);
	return cause;
}

static const char *cable_remedy(const struct analysis *analysis, uint32_t port)
{
	if (!port_is_isl(analysis->fabric, port))
		return "reseat or replace the cable; until then, run the job without this host";
	return arena_printf(analysis->arena,
			    "take the link out with `fabctl drain %s`, and reseat or replace the cable",
			    analysis_word(analysis->arena, port_name(analysis->arena, analysis->scope, port)));
}

/* A count that has a date is the better evidence. */
static struct measure worst_of_both(const struct analysis *analysis, const struct counts sources[2], uint32_t counters)
{
	struct measure dated = worst_of(analysis, &sources[0], counters);
	struct measure read = worst_of(analysis, &sources[1], counters);

	return dated.share > 1 || dated.share >= read.share ? dated : read;
}

static void judge_errors(const struct analysis *analysis, const struct counts sources[2],
			 const struct link_health *link)
{
	struct measure worst =
		worst_of_both(analysis, sources, ~(1U << COUNTER_LINK_DOWNS | 1U << COUNTER_TRANSMIT_WAIT));
	struct cause cause;

	if (worst.share <= 1 && link && link->by_error_rate) {
		uint32_t port = fabric_find_place(analysis->fabric,
						  (struct port_place){ link->ends[0].node_guid, link->ends[0].number });

		cause = (struct cause){ CAUSE_ERRORS, RANK_CONTEXT, link->score, .port = port,
					.evidence = arena_printf(analysis->arena, "%s, at %s", link->evidence,
								 link->ends[0].name) };
	} else if (worst.share > 0) {
		cause = cause_of(analysis, CAUSE_ERRORS, &worst);
	} else {
		return;
	}
	if (cause.score > 1) {
		cause.rank = cause.score >= MANY_ERRORS ? RANK_MANY_ERRORS : RANK_FEW_ERRORS;
		cause.remedy = cable_remedy(analysis, cause.port);
	}
	analysis_add(analysis, cause);
}

/* The daemon sees drops that no counter keeps, as when a host restarts; and counters keep those that it missed. */
static void judge_drops(const struct analysis *analysis, const struct counts sources[2], struct drops seen)
{
	const struct counts *dated = &sources[0];
	struct measure read = worst_of(analysis, &sources[1], 1U << COUNTER_LINK_DOWNS);
	unsigned end = dated->values[1][COUNTER_LINK_DOWNS] > dated->values[0][COUNTER_LINK_DOWNS];
	uint64_t count = MAX(seen.count, dated->values[end][COUNTER_LINK_DOWNS]);
	int64_t started_ms = analysis->inputs->hosts->started_ms;
	struct cause cause = { CAUSE_FLAPPING, RANK_CONTEXT, (double)count, dated->ports[end],
			       .time_ms = seen.last_ms };

	if (count < FLAPPING_DROPS && read.share > 1) {
		cause = cause_of(analysis, CAUSE_FLAPPING, &read);
		cause.rank = RANK_FLAPPING;
	} else if (count) {
		cause.evidence = arena_printf(
			analysis->arena, "the link went down %s time%s%s%s", text_count(count).text, text_plural(count),
			seen.count ? ", last at " : " ",
			seen.count ? analysis_time(analysis->arena, seen.last_ms) : analysis_span(analysis, true));
		cause.rank = count >= FLAPPING_DROPS                    ? RANK_FLAPPING
			     : started_ms && seen.last_ms >= started_ms ? RANK_LOST_LINK
									: RANK_CONTEXT;
	} else {
		return;
	}
	if (cause.rank != RANK_CONTEXT)
		cause.remedy = cable_remedy(analysis, cause.port);
	analysis_add(analysis, cause);
}

void find_errors(const struct analysis *analysis)
{
	const struct explain_inputs *inputs = analysis->inputs;
	const struct fabric *fabric = analysis->fabric;
	g_autofree const struct link_health **read = g_new0(const struct link_health *, fabric->ports.count);
	g_autofree struct drops *drops = g_new0(struct drops, fabric->ports.count);

	for (size_t i = 0; inputs->health && i < inputs->health->links.count; i++) {
		const struct link_health *link = &inputs->health->links.items[i];
		uint32_t ends[2];

		for (unsigned end = 0; end < 2; end++)
			ends[end] = fabric_find_place(
				fabric, (struct port_place){ link->ends[end].node_guid, link->ends[end].number });
		/* The cable may have moved since the reading. */
		if (ends[0] != NONE && ends[1] != NONE && fabric_port(fabric, ends[0])->peer == ends[1])
			read[MIN(ends[0], ends[1])] = link;
	}
	for (size_t i = 0; inputs->history && i < inputs->history->drops.count; i++) {
		const struct link_drop *drop = &inputs->history->drops.items[i];
		struct drops *of_link = &drops[MIN(drop->port, fabric_port(fabric, drop->port)->peer)];

		*of_link = (struct drops){ of_link->count + 1, drop->time_ms };
	}
	vec_each(port, &inputs->crossings->links) {
		const struct counts sources[2] = { from_history(analysis, *port),
						   from_reading(analysis, *port, read[*port]) };

		judge_drops(analysis, sources, drops[*port]);
		judge_errors(analysis, sources, read[*port]);
	}
}
