/* Turns a finished draft into tables, lanes, and the memory of them. */
#include "policies/routing/digest.h"
#include "policies/routing/lanes/lanes.h"
#include "schema/base/text.h"

uint32_t lanes_count_links(const struct graph *graph, uint32_t *digest)
{
	uint64_t mixed = 1;
	uint32_t count = 0;

	for (const struct link *link = graph->links; link < graph->links + graph->link_count; link++) {
		if (graph->switches[link->from].stage || graph->switches[link->to].stage)
			continue;
		count++;
		mixed = blob_mix(blob_mix(mixed, graph->switches[link->to].guid), link->port);
	}
	*digest = (uint32_t)mixed;
	return count;
}

static void write_switch(const struct lane_draft *draft, struct routes *routes, uint32_t row)
{
	const struct graph *graph = draft->graph;
	uint32_t parent = column_link(graph, draft->tree, row);

	lane_draft_write_table(draft, routes, row);
	for (uint32_t i = 0; routes->lanes.path_sl && i < graph->destination_count; i++)
		routes->lanes.path_sl[(size_t)row * routes->stride + graph->destinations[i].lid] =
			(uint8_t)scheme_sl(draft->scheme, graph->destinations[i].row, row);
	routes->tree_port[row] = parent == NONE ? 0 : graph->links[parent].port;
}

/* A port whose link is down keeps its kind, so that no SL-to-VL map changes. */
static const uint8_t *port_kinds(const struct routing_job *job, const struct scheme *scheme,
				 const struct switch_record *past, uint32_t row)
{
	const struct graph *graph = job->graph;
	unsigned port_count = graph->switches[row].port_count;
	uint8_t *kinds = arena_array(job->arena, uint8_t, port_count + 1U);

	if (!scheme->lane)
		return kinds;
	if (past && past->port_count == port_count)
		memcpy(kinds, past->kinds, port_count + 1U);
	kinds[0] = 0;
	graph_each_destination(destination, graph, row)
		kinds[destination->port] = 0;
	graph_each_link(link, graph, row)
		kinds[graph->links[link].port] = scheme->kind[link];
	return kinds;
}

static uint8_t *lane_map(const struct scheme *scheme, uint32_t row, const uint8_t *kinds)
{
	unsigned port_count = scheme->graph->switches[row].port_count;
	uint8_t *map = g_malloc((size_t)(port_count + 1) * (port_count + 1) * scheme->sl_count), *next = map;

	for (unsigned in = 0; in <= port_count; in++)
		for (unsigned out = 0; out <= port_count; out++, next += scheme->sl_count) {
			unsigned override = scheme_override(scheme, row, kinds[in] ? in : 0, out);

			memcpy(next, scheme->lane[kinds[in]][kinds[out]], scheme->sl_count);
			if (override && kinds[out])
				next[0] = (uint8_t) override;
		}
	return map;
}

/* Switches that are away keep their SLs until the fabric is whole again, unless the others got new ones. */
static bool remembers_absent(const struct routing_job *job, const struct record *record, const struct record *past)
{
	return past && record->sl_count > 1 && past->sl_count == record->sl_count &&
	       record->links < record->most_links && !job->result->moves_path_sls;
}

/* Where a switch of the new record comes from: today's graph, the old record, or both. */
struct source {
	uint32_t row;
	const struct switch_record *past;
};

/* Merges the switches of `past`, which may be NULL, into a record of the routed ones, and adds the SLs of all pairs. */
static void record_pairs(const struct routing_job *job, const struct scheme *scheme, struct record *record,
			 const struct record *past)
{
	const struct graph *graph = job->graph;
	const struct switch_record *routed = record->switches;
	uint32_t known = past ? past->count : 0, count = 0;
	struct source *sources = arena_array(job->arena, struct source, graph->size + known);

	record->switches = arena_array(job->arena, struct switch_record, graph->size + known);
	for (uint32_t row = 0, next = 0; row <= graph->size; row++) {
		bool last = row == graph->size;

		if (!last && !graph_routes(graph, row))
			continue;
		for (; next < known && (last || past->switches[next].guid <= routed->guid); next++)
			if (last || past->switches[next].guid < routed->guid) {
				sources[count] = (struct source){ NONE, &past->switches[next] };
				record->switches[count++] = past->switches[next];
			}
		if (!last) {
			sources[count] = (struct source){ row, past ? past->of[row] : NULL };
			record->switches[count++] = *routed++;
		}
	}
	uint8_t *sl = arena_alloc(job->arena, count, count / 2 + 1);

	record->count = count;
	record->pair_sls = sl;
	for (const struct source *a = sources; a < sources + count; a++)
		for (const struct source *b = sources; b < a; b++)
			*sl++ = (uint8_t)(a->row != NONE && b->row != NONE ? scheme_sl(scheme, a->row, b->row)
									   : record_sl(past, a->past, b->past));
}

/* Until their entries are gone, packets still travel towards the LIDs of a switch that died, on the SLs they had. */
static void recall_lost_paths(const struct routing_job *job, const struct record *past)
{
	const struct graph *graph = job->graph;
	struct routes *routes = job->result->routes;

	vec_each(range, &job->request->memory->lids) {
		if (range->lmc > 7 || range->lid >= routes->stride || graph->destination_of[range->lid] != NONE)
			continue;
		const struct switch_record *home =
			record_find(past, range->switch_port ? range->switch_guid : range->port_guid);

		for (uint32_t row = 0; home && row < graph->size; row++) {
			unsigned sl = record_sl(past, past->of[row], home);

			for (unsigned lid = range->lid; lid < MIN(range->lid + (1U << range->lmc), routes->stride);
			     lid++)
				if (sl < routes->lanes.sl_count && graph->destination_of[lid] == NONE)
					routes->lanes.path_sl[(size_t)row * routes->stride + lid] = (uint8_t)sl;
		}
	}
}

static bool replaces_routes(const struct routing_job *job)
{
	for (uint32_t row = 0; row < job->graph->size; row++) {
		const uint8_t *old = routes_table(job->request->installed, row);
		const uint8_t *new = routes_table(job->result->routes, row);

		for (uint32_t lid = 0; lid < job->request->installed->stride; lid++)
			if (old[lid] != new[lid] && old[lid] != LFT_NO_ROUTE)
				return true;
	}
	return false;
}

/* Path SLs cannot be read from a fabric. With no memory of them, they are taken to be ours only if the tables are. */
static void judge_path_sls(struct routing_job *job, const struct scheme *scheme, const struct record *past)
{
	const struct graph *graph = job->graph;
	struct routing *result = job->result;

	for (uint32_t a = 0; a < graph->size; a++)
		for (uint32_t b = 0; graph_routes(graph, a) && b < a; b++) {
			unsigned sl = scheme_sl(scheme, b, a),
				 before = past ? record_sl(past, past->of[a], past->of[b]) : NO_SL;

			result->needs_sa |= sl && graph_routes(graph, b);
			result->moves_path_sls |= before != NO_SL && before != sl;
		}
	if (!past)
		result->moves_path_sls |= result->needs_sa && replaces_routes(job);
}

static void warn_of_sa(const struct routing_job *job)
{
	findings_add(job->findings,
		     (struct finding){ .kind = FINDING_ROUTING,
				       .severity = SEVERITY_WARNING,
				       .subject = "routing",
				       .at = job->request->scope->spec->routing.at },
		     "the %s engine is free of deadlock only for applications that ask the SA for their SL, as "
		     "rdma_cm and IPoIB do; for those that set their own, use `routing: {engine: layered, vls: 1}`",
		     engine_name(job->engine));
}

static void publish_own_sls(struct routing_job *job, const struct scheme *scheme, struct record *record,
			    const struct record *past)
{
	judge_path_sls(job, scheme, past);
	if (scheme->pair_sl)
		record_pairs(job, scheme, record, remembers_absent(job, record, past) ? past : NULL);
	if (scheme->pair_sl && past)
		recall_lost_paths(job, past);
}

static void publish_inherited_sls(struct routing_job *job, const struct scheme *scheme, struct record *record)
{
	struct finding finding = { .kind = FINDING_ROUTING, .severity = SEVERITY_INFO, .subject = "routing" };

	record->inherited = (struct inherited_record){ scheme->path_sls, (const uint8_t *)scheme->lane,
						       scheme->both_ways, scheme->overrides };
	job->result->routes->lanes.sl_by_lids = path_sls_compact(scheme->path_sls);
	job->result->needs_sa = path_sls_span(scheme->path_sls) > 1;
	findings_add(job->findings, finding,
		     "the lanes are those of the manager that made the routes, until `fabctl apply --rebalance`");
	if (scheme->overrides.count)
		findings_add(job->findings, finding,
			     "to make room for multicast, the first SL takes another lane at %s turn%s",
			     text_count(scheme->overrides.count).text, text_plural(scheme->overrides.count));
	finding.severity = SEVERITY_WARNING;
	if (!scheme->both_ways)
		findings_add(job->findings, finding,
			     "these routes are free of deadlock only if each direction of a path has its own SL, as "
			     "under the manager that made them, but a connection uses one SL both ways; when no job "
			     "runs, replace them with `fabctl apply --rebalance`");
}

void lanes_publish(struct routing_job *job, const struct lane_draft *draft, const struct record *past)
{
	const struct graph *graph = job->graph;
	const struct scheme *scheme = draft->scheme;
	struct routes *routes = job->result->routes;
	struct record record = {
		.sl_count = (uint8_t)scheme->sl_count,
		.vl_count = (uint8_t)scheme->vl_count,
		.grid = scheme->grid,
		.switches = arena_array(job->arena, struct switch_record, graph->size),
	};

	routes->lanes = (struct lanes){ .sl_count = record.sl_count, .vl_count = record.vl_count };
	if (scheme->pair_sl)
		routes->lanes.path_sl = g_malloc0_n(graph->size, routes->stride);
	if (scheme->lane)
		routes->lanes.vl = g_new(uint8_t *, graph->size);
	for (uint32_t row = 0; row < graph->size; row++) {
		const uint8_t *kinds = port_kinds(job, scheme, past ? past->of[row] : NULL, row);

		if (routes->lanes.vl)
			routes->lanes.vl[row] = lane_map(scheme, row, kinds);
		if (!graph_routes(graph, row))
			continue;
		write_switch(draft, routes, row);
		record.switches[record.count++] = (struct switch_record){
			.guid = graph->switches[row].guid,
			.digest = digest_table(routes_table(routes, row), routes->stride),
			.position = scheme->position ? scheme->position[row] : 0,
			.tree_port = routes->tree_port[row],
			.port_count = graph->switches[row].port_count,
			.kinds = kinds,
		};
	}
	record.links = lanes_count_links(graph, &record.cabling);
	record.most_links = MAX(record.links, past ? past->most_links : 0);
	if (scheme->path_sls)
		publish_inherited_sls(job, scheme, &record);
	else
		publish_own_sls(job, scheme, &record, past);
	if (job->result->needs_sa)
		warn_of_sa(job);
	record_store(&record, job->remember);
}
