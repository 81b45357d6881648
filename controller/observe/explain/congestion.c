/*
 * Ports that wait, and the hosts' own flows that share a link. A port waits for credits from the far end, so a link
 * that is full shows as waiting at the ports that feed it.
 */
#include "controller/observe/explain/tenants.h"
#include "policies/cabling/summary.h"
#include "policies/traffic/rings.h"
#include "schema/base/text.h"
#include "schema/fabric/place.h"

/* Static routes make flows share links by chance. They do not give one link so many times its part. */
enum { GROSS_OVERLOAD = 4 };
/* Finding who shares a link means following every tenant's routes, so it is done for the worst. */
enum { MOST_SHARERS_SOUGHT = 50 };

struct load {
	struct waiting waiting;
	const char *span; /* in which it waited */
	uint64_t mbps;    /* that the ring's flows could send by this port */
	unsigned flows;
	uint32_t feeders[2]; /* two congested ports by which such flows come to it */
	unsigned feeder_count;
	bool is_explained; /* it waits for a collision */
	bool is_unknown;   /* for some of the time, because a counter was saturated */
};

struct traffic {
	const struct analysis *analysis;
	const struct fabric *fabric;
	struct load *loads; /* by port */
	struct ring ring;
};

static void note_waiting(struct load *load, struct waiting waiting, const char *span)
{
	if (waiting.congested && waiting.seconds > load->waiting.seconds) {
		load->waiting = waiting;
		load->span = span;
	}
}

/* A bad day would vanish in the sum of a week, so each period is also judged less the next, which lies within it. */
static void recall_waiting(const struct traffic *traffic, const struct counted_period *period,
			   const struct counted_period *less)
{
	const struct analysis *analysis = traffic->analysis;
	const char *from = analysis_time(analysis->arena, period->begins_ms);
	const char *span = less ? arena_printf(analysis->arena, "from %s to %s", from,
					       analysis_time(analysis->arena, less->begins_ms))
				: arena_printf(analysis->arena, "since %s", from);

	for (uint32_t p = 0; p < traffic->fabric->ports.count; p++) {
		if (!analysis->inputs->crossings->routes[p])
			continue;
		uint64_t rises[ARCHIVE_COUNTERS];

		for (unsigned i = COUNTER_TRANSMIT_WAIT; i < ARCHIVE_COUNTERS; i++)
			rises[i] = period->rises[p][i] - (less ? MIN(period->rises[p][i], less->rises[p][i]) : 0);
		struct waiting waiting =
			waiting_judge(traffic->fabric, p, rises[COUNTER_TRANSMIT_WAIT], rises[COUNTER_TRANSMIT_DATA]);

		if (waiting_is_unknown(&waiting, rises[ARCHIVE_WAIT_SATURATED], rises[ARCHIVE_DATA_SATURATED]))
			traffic->loads[p].is_unknown = true;
		else
			note_waiting(&traffic->loads[p], waiting, span);
	}
}

static void gather_waiting(const struct traffic *traffic)
{
	const struct analysis *analysis = traffic->analysis;
	const struct explain_history *history = analysis->inputs->history;

	for (size_t i = 0; history && i < history->periods.count; i++) {
		recall_waiting(traffic, &history->periods.items[i], NULL);
		if (i)
			recall_waiting(traffic, &history->periods.items[i - 1], &history->periods.items[i]);
	}
	if (!analysis->result->counts_totals)
		return;
	const char *span = analysis_span(analysis, false);

	vec_each(congested, &analysis->inputs->health->congested) {
		uint32_t port = fabric_find_place(traffic->fabric, congested->place);

		if (port != NONE && analysis->inputs->crossings->routes[port] && !traffic->loads[port].span)
			note_waiting(&traffic->loads[port], congested->waiting,
				     congested->is_of_last_poll ? "between the last two polls" : span);
	}
	vec_each(place, &analysis->inputs->health->waits_unknown) {
		uint32_t port = fabric_find_place(traffic->fabric, *place);

		if (port != NONE && analysis->inputs->crossings->routes[port])
			traffic->loads[port].is_unknown = true;
	}
}

static bool routes_adaptively(const struct fabric *fabric, uint32_t port)
{
	return port_on_switch(fabric, port) && node_adaptive_routing(fabric, port_node(fabric, port)) == ADAPTIVE_ON;
}

static void follow_ring(const struct traffic *traffic)
{
	struct route route;

	vec_each(flow, &traffic->ring.flows) {
		route_follow(traffic->fabric, flow->from, flow->to, &route);
		for (unsigned i = 1; i < route.hop_count && !routes_adaptively(traffic->fabric, route.hops[i]); i++) {
			struct load *load = &traffic->loads[route.hops[i]];
			uint32_t feeder = route.hops[i - 1];

			load->flows++;
			load->mbps += link_rate_mbps(port_rate(traffic->fabric, flow->from));
			if (traffic->loads[feeder].span && load->feeder_count < 2 &&
			    (!load->feeder_count || load->feeders[0] != feeder))
				load->feeders[load->feeder_count++] = feeder;
		}
	}
}

/* How many times the port's rate its flows could send. */
static double overload(const struct traffic *traffic, uint32_t port)
{
	return traffic->loads[port].flows < 2
		       ? 0
		       : (double)traffic->loads[port].mbps / MAX(link_rate_mbps(port_rate(traffic->fabric, port)), 1);
}

/* Whether the port has most of the flows that leave its switch, or reach the next, while other links there lie idle. */
static bool is_grossly_uneven(const struct traffic *traffic, uint32_t port)
{
	const struct fabric *fabric = traffic->fabric;
	const uint32_t ends[2] = { port, fabric_port(fabric, port)->peer };
	unsigned flows = traffic->loads[port].flows;
	bool has_most = false;

	for (unsigned end = 0; end < 2; end++) {
		unsigned links = 0, total = 0;

		fabric_each_port(p, port_node(fabric, ends[end])) {
			if (!port_is_isl(fabric, p) || traffic->analysis->scope->identity->use[p] != USE_NORMAL)
				continue;
			links++;
			total += traffic->loads[end ? fabric_port(fabric, p)->peer : p].flows;
		}
		has_most |= links && 2 * flows > total && flows >= GROSS_OVERLOAD * ((total + links - 1) / links);
	}
	return has_most && overload(traffic, port) >= GROSS_OVERLOAD;
}

static const char *spreading_remedy(const struct analysis *analysis)
{
	return analysis->inputs->hosts->started_ms
		       ? "put back any link that is out of service here, or place the job under fewer switches"
		       : "tell routing about the job with `fabctl job start`, or place it under fewer switches";
}

/* The ports that feed a collision wait because of it, and are no findings of their own. */
static void explain_feeders(const struct traffic *traffic)
{
	struct route route;

	vec_each(flow, &traffic->ring.flows) {
		route_follow(traffic->fabric, flow->from, flow->to, &route);
		for (unsigned i = 1; i < route.hop_count; i++)
			if (overload(traffic, route.hops[i]) > 1 && traffic->loads[route.hops[i]].feeder_count == 2)
				traffic->loads[route.hops[i - 1]].is_explained = true;
	}
}

static bool report_collision(const struct traffic *traffic, uint32_t port)
{
	const struct analysis *analysis = traffic->analysis;
	const struct load *load = &traffic->loads[port];
	struct arena *arena = analysis->arena;
	bool is_felt = load->feeder_count == 2;

	if (!is_felt && !is_grossly_uneven(traffic, port))
		return false;
	const struct load *feeder = &traffic->loads[load->feeders[0]];
	const char *proof = is_felt ? arena_printf(arena, "%s %s %s, and %s waits too",
						   port_name(arena, analysis->scope, load->feeders[0]),
						   waiting_evidence(arena, &feeder->waiting), feeder->span,
						   port_name(arena, analysis->scope, load->feeders[1]))
				    : "the links beside it have few or none";

	analysis_add(
		analysis,
		(struct cause){ CAUSE_COLLISION, is_felt ? RANK_COLLISION : RANK_UNEVEN, overload(traffic, port), port,
				.evidence = arena_printf(arena,
							 "%u flows of a ring through these hosts share the link, and "
							 "get %.0f%% of their rate; %s",
							 load->flows, 100 / overload(traffic, port), proof),
				.remedy = spreading_remedy(analysis) });
	return true;
}

static void find_collisions(const struct traffic *traffic)
{
	const struct analysis *analysis = traffic->analysis;
	uint32_t worst = NONE;
	size_t shared = 0;

	for (uint32_t p = 0; p < traffic->fabric->ports.count; p++) {
		if (overload(traffic, p) <= 1 || !port_is_isl(traffic->fabric, p) || report_collision(traffic, p))
			continue;
		shared++;
		if (worst == NONE || traffic->loads[p].flows > traffic->loads[worst].flows)
			worst = p;
	}
	if (shared)
		analysis_add(
			analysis,
			(struct cause){ CAUSE_COLLISION, RANK_CONTEXT, 0, NONE, "routes",
					.evidence = arena_printf(
						analysis->arena,
						"flows of a ring through these hosts share %s link%s, at most %u on "
						"one, as static routes often do; nothing is seen to wait for them",
						text_count(shared).text, text_plural(shared),
						traffic->loads[worst].flows) });
}

static const char *congestion_remedy(const struct analysis *analysis, const struct cause *cause)
{
	if (!port_on_switch(analysis->fabric, fabric_port(analysis->fabric, cause->port)->peer))
		return "the host takes data more slowly than it comes; check its PCIe link, its memory and its load";
	if (!port_on_switch(analysis->fabric, cause->port))
		return "the host's traffic meets a full link or a slow receiver further on; mend any other finding "
		       "first";
	return cause->shared_with.count
		       ? "give the job a QoS class of its own, or move it or the others to other switches"
		       : spreading_remedy(analysis);
}

static int highest_first(const void *a, const void *b)
{
	const struct cause *x = a, *y = b;

	return x->rank != y->rank ? COMPARE(x->rank, y->rank) : COMPARE(y->score, x->score);
}

static void report_waiting(const struct traffic *traffic, uint32_t port)
{
	const struct analysis *analysis = traffic->analysis;
	const struct load *load = &traffic->loads[port];
	uint64_t *counters = arena_array(analysis->arena, uint64_t, COUNTER_COUNT);

	counters[COUNTER_TRANSMIT_WAIT] = load->waiting.ticks;
	analysis_add(analysis, (struct cause){ CAUSE_CONGESTION, RANK_CONGESTION, load->waiting.seconds, port,
					       .evidence = arena_printf(
						       analysis->arena, "%s %s %s",
						       port_name(analysis->arena, analysis->scope, port),
						       waiting_evidence(analysis->arena, &load->waiting), load->span),
					       .counters = { counters } });
}

/* For the causes from `first` on, which are all about traffic. */
static void name_sharers(const struct analysis *analysis, size_t first)
{
	size_t count = analysis->result->causes.count - first;
	const struct tenants *tenants = NULL;

	if (!count)
		return;
	struct cause *causes = analysis->result->causes.items + first;

	qsort(causes, count, sizeof *causes, highest_first);
	for (struct cause *cause = causes; cause < causes + count && cause->rank != RANK_CONTEXT; cause++) {
		tenants = tenants ? tenants : tenants_find(analysis);
		if (cause < causes + MOST_SHARERS_SOUGHT)
			tenants_name_sharers(analysis, tenants, cause);
		if (!cause->remedy)
			cause->remedy = congestion_remedy(analysis, cause);
	}
}

static void note_adaptive_routing(const struct analysis *analysis)
{
	for (uint32_t p = 0; p < analysis->fabric->ports.count; p++) {
		if (!analysis->inputs->crossings->routes[p] || !port_is_isl(analysis->fabric, p) ||
		    !routes_adaptively(analysis->fabric, p))
			continue;
		analysis_add(
			analysis,
			(struct cause){ CAUSE_UNKNOWN, RANK_CONTEXT, 0, NONE,
					analysis->scope->identity->name[fabric_port(analysis->fabric, p)->node],
					.evidence = "adaptive routing is on, so packets may cross other links too" });
		return;
	}
}

static void note_saturated_waits(const struct traffic *traffic)
{
	const struct analysis *analysis = traffic->analysis;
	VEC(const char *) names = { 0 };

	for (uint32_t p = 0; p < traffic->fabric->ports.count; p++)
		if (traffic->loads[p].is_unknown && !traffic->loads[p].span)
			vec_push(&names, port_name(analysis->arena, analysis->scope, p));
	if (names.count)
		analysis_add_gap(analysis, "counters",
				 arena_printf(analysis->arena,
					      "a saturated counter may hide congestion at %s; clear it with "
					      "`perfquery -R LID PORT`, and ask again with `--interval 1s`",
					      names_summary(analysis->arena, names.items, names.count)));
	vec_free(&names);
}

void find_congestion(const struct analysis *analysis)
{
	const struct host_list *hosts = analysis->inputs->hosts;
	g_autofree struct load *loads = g_new0(struct load, analysis->fabric->ports.count);
	const struct traffic traffic = { analysis, analysis->fabric, loads,
					 ring_among(analysis->arena, analysis->scope, hosts->ports.items,
						    hosts->ports.count) };
	size_t first = analysis->result->causes.count;

	gather_waiting(&traffic);
	follow_ring(&traffic);
	find_collisions(&traffic);
	explain_feeders(&traffic);
	for (uint32_t p = 0; p < analysis->fabric->ports.count; p++)
		if (loads[p].span && !loads[p].is_explained)
			report_waiting(&traffic, p);
	name_sharers(analysis, first);
	note_adaptive_routing(analysis);
	note_saturated_waits(&traffic);
}
