#include "policies/routing/rings/overlay.h"

#include "policies/routing/rings/detours.h"

struct overlay {
	struct routes *own, *detoured;
	GBytes *record;
	uint64_t inputs;
	bool has_withdrawn;
};

/* An entry that is not the engine's own. */
struct detour {
	uint64_t switch_guid;
	uint16_t lid;
	uint8_t own, port;
	bool is_withdrawn; /* it stays on record until it is seen to be gone, in case the writes are cut short */
};

struct placed_flow {
	uint16_t from, to; /* LIDs */
	uint32_t path;     /* a digest; 0 for an idle flow */
};

struct record {
	uint64_t inputs; /* a digest of the links and the flows */
	uint32_t links;
	VEC(struct placed_flow) flows;
	VEC(struct detour) detours;
};

static void record_clear(struct record *record)
{
	vec_free(&record->flows);
	vec_free(&record->detours);
}

typedef struct record record_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(record_t, record_clear)

static struct record record_decode(struct blob_reader reader)
{
	struct record record = { .inputs = blob_get(&reader, 8) };

	record.links = (uint32_t)blob_get(&reader, 4);
	for (uint64_t left = blob_get(&reader, 4); left && !reader.failed; left--) {
		uint64_t flow = blob_get(&reader, 8);

		vec_push(&record.flows,
			 (struct placed_flow){ (uint16_t)flow, (uint16_t)(flow >> 16), (uint32_t)(flow >> 32) });
	}
	while (reader.left && !reader.failed) {
		uint64_t guid = blob_get(&reader, 8), rest = blob_get(&reader, 5);

		vec_push(&record.detours, (struct detour){ guid, (uint16_t)rest, (uint8_t)(rest >> 16),
							   (uint8_t)(rest >> 24), rest >> 32 });
	}
	if (reader.failed)
		record_clear(&record);
	return record;
}

static GBytes *record_encode(const struct record *record)
{
	GByteArray *blob = g_byte_array_new();

	blob_put(blob, record->inputs, 8);
	blob_put(blob, record->links, 4);
	blob_put(blob, record->flows.count, 4);
	vec_each(flow, &record->flows)
		blob_put(blob, flow->from | (uint64_t)flow->to << 16 | (uint64_t)flow->path << 32, 8);
	vec_each(detour, &record->detours) {
		blob_put(blob, detour->switch_guid, 8);
		blob_put(blob,
			 detour->lid | (uint64_t)detour->own << 16 | (uint64_t)detour->port << 24 |
				 (uint64_t)detour->is_withdrawn << 32,
			 5);
	}
	return g_byte_array_free_to_bytes(blob);
}

/* NONE if these routes have no such entry. */
static uint32_t row_of(const struct detour *detour, const struct fabric *fabric, const struct routes *routes)
{
	uint32_t node = fabric_find_node(fabric, detour->switch_guid);

	return node == NONE || !detour->lid || detour->lid > routes->top ? NONE : routes->row[node];
}

/* Whether the record and the tables are the very ones that it made. */
static bool is_in_force(const struct overlay *overlay, struct blob_reader record, const struct routes *installed)
{
	return overlay && g_bytes_get_size(overlay->record) == record.left &&
	       !memcmp(g_bytes_get_data(overlay->record, NULL), record.next, record.left) &&
	       routes_are_shared(overlay->detoured, installed);
}

struct routes *overlay_lift(struct blob_reader record, const struct overlay *earlier, const struct fabric *fabric,
			    const struct routes *installed)
{
	struct routes *own = routes_share(installed);

	if (is_in_force(earlier, record, installed)) {
		routes_take_tables(own, earlier->own);
		return own;
	}
	g_auto(record_t) past = record_decode(record);

	vec_each(detour, &past.detours) {
		uint32_t row = row_of(detour, fabric, installed);

		if (row != NONE && routes_table(installed, row)[detour->lid] == detour->port)
			routes_set(own, row, detour->lid, detour->own);
	}
	return own;
}

static uint64_t digest_inputs(const struct routing_job *job)
{
	const uint16_t *lids = job->request->lids->base;
	uint64_t digest = 1;

	for (const struct link *link = job->graph->links; link < job->graph->links + job->graph->link_count; link++)
		digest = blob_mix(digest, (uint64_t)link->mbps << 32 | link->back);
	vec_each(ring, &job->request->rings->list) {
		digest = blob_mix(digest, ring->flows.count);
		vec_each(flow, &ring->flows)
			digest = blob_mix(digest, (uint64_t)flow->is_idle << 32 | (uint64_t)lids[flow->from] << 16 |
							  lids[flow->to]);
	}
	/* A host that moves keeps its LID. */
	for (uint32_t i = 0; i < job->graph->destination_count; i++)
		digest = blob_mix(digest,
				  (uint64_t)job->graph->destinations[i].row << 16 | job->graph->destinations[i].lid);
	return digest;
}

static uint32_t digest_path(const struct draft *draft, const struct flow *flow)
{
	uint32_t links[PATHS_MAX_HOPS];
	uint64_t digest = 1;

	flows_follow(draft, flow, flow->to, links);
	for (unsigned hop = 0; hop < flow->hops; hop++) {
		const struct link *link = &draft->graph->links[links[hop]];

		digest = blob_mix(blob_mix(digest, draft->graph->switches[link->from].guid), link->port);
	}
	return flow->is_idle ? 0 : (uint32_t)digest | 1;
}

/* Marks the flows that start. Returns, by LID, how the flow that ends there was placed; NULL unless it goes on. */
static const struct placed_flow **match_flows(struct flows *flows, const struct record *past)
{
	const struct draft *draft = flows->draft;
	const struct placed_flow **placed = arena_array(draft->job->arena, const struct placed_flow *, draft->stride);
	g_autofree uint16_t *source = g_new0(uint16_t, draft->stride);

	for (const struct flow *flow = flows->items; flow < flows->items + flows->count; flow++)
		source[flow->to->lid] = flow->from->lid;
	vec_each(flow, &past->flows)
		if (flow->to < draft->stride && flow->from && source[flow->to] == flow->from)
			placed[flow->to] = flow;
	for (struct flow *flow = flows->items; flow < flows->items + flows->count; flow++)
		flow->is_new = !flow->is_idle && !(placed[flow->to->lid] && placed[flow->to->lid]->path);
	return placed;
}

static void restore_detours(struct draft *draft, const struct record *past, const struct placed_flow **placed)
{
	const struct graph *graph = draft->graph;

	vec_each(detour, &past->detours) {
		uint32_t row = row_of(detour, draft->job->request->scope->fabric, draft->routes);

		if (row != NONE && !detour->is_withdrawn && placed[detour->lid] && graph_routes(graph, row) &&
		    draft_allows(draft, row, detour->port, &graph->destinations[graph->destination_of[detour->lid]]))
			draft_set(draft, row, detour->lid, detour->port);
	}
}

/*
 * A flow that starts, or has lost its path, is new. Only those may move, unless a job asks for more; but where none
 * starts and links have come free, any ring that is slow may take them.
 */
static void take_up_flows(struct flows *flows, const struct record *past, bool links_came_free)
{
	const struct placed_flow **placed = match_flows(flows, past);
	bool some_start = false, all_may_move = false;

	restore_detours(flows->draft, past, placed);
	for (struct flow *flow = flows->items; flow < flows->items + flows->count; flow++) {
		some_start |= flow->is_new;
		all_may_move |= flow->is_new && flows->rings->list.items[flow->ring].moves_others;
		if (!flow->is_new && !flow->is_idle)
			flow->is_new = placed[flow->to->lid]->path != digest_path(flows->draft, flow);
	}
	all_may_move |= links_came_free && !some_start;
	for (struct flow *flow = flows->items; flow < flows->items + flows->count; flow++)
		flow->may_move = flow->is_new || (all_may_move && !flow->is_idle);
}

/* With no record, as after a failover, tables that stay have the flows on them already. */
static void take_over_flows(struct flows *flows)
{
	for (struct flow *flow = flows->items; flow < flows->items + flows->count; flow++)
		flow->may_move = !flow->is_idle;
}

static void note_flows(const struct flows *flows, const struct routes *own, struct record *record)
{
	const struct draft *draft = flows->draft;

	for (const struct flow *flow = flows->items; flow < flows->items + flows->count; flow++)
		vec_push(&record->flows,
			 (struct placed_flow){ flow->from->lid, flow->to->lid, digest_path(draft, flow) });
	for (uint32_t row = 0; row < draft->graph->size; row++)
		table_each_difference(lid, draft_table(draft, row), routes_table(own, row), draft->stride)
			vec_push(&record->detours,
				 (struct detour){ own->guids[row], (uint16_t)lid, routes_table(own, row)[lid],
						  draft_table(draft, row)[lid], false });
}

/* Returns whether there are any. */
static bool note_withdrawn(const struct routing_job *job, const struct routes *installed, const struct record *past,
			   struct record *record)
{
	size_t before = record->detours.count;

	vec_each(detour, &past->detours) {
		uint32_t row = row_of(detour, job->request->scope->fabric, installed);

		if (row == NONE || routes_table(installed, row)[detour->lid] != detour->port ||
		    routes_table(job->result->routes, row)[detour->lid] == detour->port)
			continue;
		vec_push(&record->detours, *detour);
		vec_last(&record->detours)->is_withdrawn = true;
	}
	return record->detours.count > before;
}

void overlay_lay(struct routing_job *job, struct blob_reader record, const struct routes *installed)
{
	const struct routing *previous = job->request->previous;
	struct overlay *earlier = previous ? previous->overlay : NULL;
	struct routes *routes = job->result->routes;
	uint64_t inputs = digest_inputs(job);

	if (is_in_force(earlier, record, installed) && !earlier->has_withdrawn && earlier->inputs == inputs &&
	    !job->uniform_peak && routes_are_shared(earlier->own, routes)) {
		routes_take_tables(routes, earlier->detoured);
		job->result->overlay = g_atomic_rc_box_acquire(earlier);
		return;
	}
	struct overlay *overlay = job->result->overlay = g_atomic_rc_box_new0(struct overlay);
	struct draft draft = { job,
			       job->graph,
			       .paths = job->result->memo->paths,
			       .stride = routes->stride,
			       .routes = routes,
			       .installed = installed };
	struct flows *flows = flows_new(job->arena, &draft, job->request->rings);
	g_auto(record_t) past = record_decode(record);
	g_auto(record_t) next = { .inputs = inputs, .links = job->graph->link_count };

	overlay->own = routes_share(routes);
	overlay->inputs = inputs;
	if (!record.left && routes_are_shared(routes, installed))
		take_over_flows(flows);
	else
		take_up_flows(flows, job->uniform_peak ? &(struct record){ 0 } : &past,
			      inputs != past.inputs && next.links >= past.links);
	detours_choose(flows, overlay->own, job->uniform_peak, record.left && !job->uniform_peak);
	note_flows(flows, overlay->own, &next);
	overlay->has_withdrawn = note_withdrawn(job, installed, &past, &next);
	routes_share_equal(routes, installed);
	overlay->detoured = routes_share(routes);
	overlay->record = record_encode(&next);
}

GBytes *overlay_record(const struct overlay *overlay)
{
	return overlay->record;
}

static void overlay_clear(void *data)
{
	struct overlay *overlay = data;

	routes_free(overlay->own);
	routes_free(overlay->detoured);
	g_bytes_unref(overlay->record);
}

void overlay_unref(struct overlay *overlay)
{
	if (overlay)
		g_atomic_rc_box_release_full(overlay, overlay_clear);
}
