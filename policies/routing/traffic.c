#include "policies/routing/traffic.h"

#include "schema/base/parallel.h"

static void map_ports(struct traffic *traffic, struct arena *arena, const struct graph *graph)
{
	for (uint32_t row = 0; row < graph->size; row++)
		traffic->width = MAX(traffic->width, graph->switches[row].port_count + 2U);
	traffic->far = arena_array(arena, uint16_t, graph->size * traffic->width);
	for (size_t i = 0; i < (size_t)graph->size * traffic->width; i++)
		traffic->far[i] = (uint16_t)graph->size;
	for (const struct link *link = graph->links; link < graph->links + graph->link_count; link++)
		traffic->far[traffic_exit(traffic, link->from, link->port)] = (uint16_t)link->to;
}

static void price_links(struct traffic *traffic, const struct graph *graph)
{
	uint64_t total = 0;

	for (uint32_t link = 0; link < graph->link_count; link++)
		total += graph->links[link].mbps;
	double mean = (double)total / MAX(graph->link_count, 1);

	for (uint32_t link = 0; link < graph->link_count; link++)
		traffic->cost[link] = mean / graph->links[link].mbps;
}

void traffic_init(struct traffic *traffic, struct draft *draft)
{
	const struct graph *graph = draft->graph;
	struct arena *arena = draft->job->arena;

	*traffic = (struct traffic){
		.draft = draft,
		.load = arena_array(arena, uint32_t, graph->link_count + 1),
		.cost = arena_array(arena, double, graph->link_count + 1),
		.senders = arena_array(arena, uint32_t, graph->size),
		.sources.items = arena_array(arena, uint32_t, graph->size),
		.flow = arena_array(arena, uint32_t, graph->size),
		.carriers = arena_array(arena, uint32_t, graph->size),
		.waiting = arena_array(arena, uint32_t, graph->size + 1),
		.wave = arena_array(arena, uint32_t, graph->size + 2),
		.next_wave = arena_array(arena, uint32_t, graph->size + 2),
	};
	map_ports(traffic, arena, graph);
	for (uint32_t row = 0; row < graph->size; row++) {
		bool leaf = draft->tiers && !draft->tiers->tier[row] && graph->switches[row].stage == 0;

		traffic->senders[row] = MAX(graph->switches[row].places, (uint32_t)leaf);
		traffic->sender_total += traffic->senders[row];
		if (traffic->senders[row])
			traffic->sources.items[traffic->sources.count++] = row;
	}
	memcpy(traffic->carriers, traffic->sources.items, traffic->sources.count * sizeof *traffic->carriers);
	price_links(traffic, graph);
}

bool traffic_next_class(const struct graph *graph, struct traffic_class *class)
{
	bool more = false;

	if (class->kind == DESTINATION_COMPUTE) {
		class->kind = DESTINATION_STORAGE;
		return true;
	}
	*class = (struct traffic_class){ DESTINATION_COMPUTE, class->offset + 1 };
	for (uint32_t i = 0; i < graph->destination_count && !more; i++)
		more = graph->destinations[i].offset == class->offset;
	return more;
}

void traffic_note(const struct traffic *traffic)
{
	struct draft *draft = traffic->draft;

	if (!draft->tally)
		draft->tally = arena_array(draft->job->arena, struct tally, 1);
	draft->tally->senders = traffic->senders;
	draft->tally->load[traffic_class_index(traffic->class)] =
		arena_copy(draft->job->arena, traffic->load, draft->graph->link_count * sizeof *traffic->load);
}

/* Adds hosts to those that wait at a switch, and that switch to the next wave. Returns the wave's new length. */
static inline uint32_t arrive(const struct traffic *traffic, uint32_t row, uint32_t hosts, uint32_t length)
{
	traffic->next_wave[length] = row;
	length += !traffic->waiting[row];
	traffic->waiting[row] += hosts;
	return length;
}

void traffic_trace(struct traffic *traffic, const struct destination *destination)
{
	/* Copies, which the compiler need not read again after each store. */
	struct traffic here = *traffic;
	const uint8_t *const *tables = traffic->draft->routes->tables;
	const uint32_t size = traffic->draft->graph->size, lid = destination->lid, *sources = here.sources.items;
	uint32_t length = 0;

	memcpy(here.flow, here.senders, size * sizeof *here.flow);
	here.carrier_count = (uint32_t)here.sources.count;
	/* Each entry is far from the last, and a loop that does nothing else has many on their way at once. */
	for (size_t i = 0; i < here.sources.count; i++)
		here.wave[i] = tables[sources[i]][lid];
	for (size_t i = 0; i < here.sources.count; i++)
		length = arrive(&here, here.far[traffic_exit(&here, sources[i], here.wave[i])],
				here.senders[sources[i]], length);
	for (uint32_t hops = 0; length; hops++) {
		uint32_t *wave = here.next_wave, count = length;

		here.next_wave = here.wave;
		here.wave = wave;
		length = 0;
		for (uint32_t i = 0; i < count; i++) {
			uint32_t row = wave[i], hosts = here.waiting[row];

			here.waiting[row] = 0;
			if (row == size || row == destination->row || hops == size)
				continue;
			if (!here.flow[row])
				here.carriers[here.carrier_count++] = row;
			here.flow[row] += hosts;
			length = arrive(&here, here.far[traffic_exit(&here, row, tables[row][lid])], hosts, length);
		}
	}
	here.flow[destination->row] = 0;
	traffic->carrier_count = here.carrier_count;
}

uint32_t traffic_flow_at(const struct traffic *traffic, uint32_t start, unsigned lid, uint32_t limit)
{
	const struct graph *graph = traffic->draft->graph;
	uint32_t *stack = traffic->wave, depth = 0, hosts = 0;

	/* Each switch has one entry, so only a loop through the start could bring one up twice. */
	for (stack[depth++] = start; depth;) {
		uint32_t row = stack[--depth];

		if ((hosts += traffic->senders[row]) > limit)
			break;
		graph_each_link(link, graph, row) {
			uint32_t far = graph->links[link].to;

			if (far != start && draft_table(traffic->draft, far)[lid] == graph->links[link].far_port)
				stack[depth++] = far;
		}
	}
	return hosts;
}

/* Counting goes through the tables in tiles of LIDs, so that it reads each switch's entries in a row. */
enum { TILE = 256 };

struct tile {
	const struct traffic *traffic;
	const uint8_t *lids;
	unsigned first;
	uint32_t *load;
	uint16_t (*waiting)[TILE]; /* by row: the hosts whose packets have got this far. One more row takes the rest */
	bool *pending;             /* by row */
	_Alignas(64) uint64_t links; /* each worker writes to a cache line of its own */
};

/* Passes on what waits at one switch. */
static void forward_tile(struct tile *tile, uint32_t row)
{
	const struct graph *graph = tile->traffic->draft->graph;
	const uint8_t *table = draft_table(tile->traffic->draft, row) + tile->first;
	uint16_t *waiting = tile->waiting[row];

	tile->pending[row] = false;
	for (unsigned group = 0; group < TILE; group += 4) {
		uint64_t any;

		memcpy(&any, waiting + group, sizeof any);
		for (unsigned i = group; any && i < group + 4; i++) {
			uint32_t link = waiting[i] ? graph->link_at[row][table[i]] : NONE;

			if (link != NONE) {
				tile->load[link] += waiting[i];
				tile->waiting[graph->links[link].to][i] += waiting[i];
				tile->pending[graph->links[link].to] = true;
				tile->links++;
			}
			waiting[i] = 0;
		}
	}
}

/* The first hop, which is most of the work: `wanted` lists the tile's LIDs that are counted. */
static void send_tile(struct tile *tile, uint32_t row, const uint8_t *wanted, unsigned count)
{
	const struct graph *graph = tile->traffic->draft->graph;
	const uint8_t *table = draft_table(tile->traffic->draft, row) + tile->first;
	const unsigned nowhere = tile->traffic->width - 1;
	uint16_t *next[PORT_NUMBERS], uses[PORT_NUMBERS], hosts = (uint16_t)tile->traffic->senders[row];

	for (unsigned port = 0; port <= nowhere; port++) {
		next[port] = tile->waiting[tile->traffic->far[row * (nowhere + 1) + port]];
		uses[port] = 0;
	}
	for (unsigned k = 0; k < count; k++) {
		unsigned i = wanted[k], port = MIN(table[i], nowhere);

		next[port][i] += hosts;
		uses[port]++;
	}
	graph_each_link(link, graph, row) {
		tile->load[link] += uses[graph->links[link].port] * (uint32_t)hosts;
		tile->links += uses[graph->links[link].port];
		tile->pending[graph->links[link].to] = true;
	}
}

static void count_tile(void *tiles, size_t index, unsigned worker)
{
	struct tile *tile = (struct tile *)tiles + worker;
	const struct graph *graph = tile->traffic->draft->graph;
	uint8_t wanted[TILE];
	unsigned count = 0;

	tile->first = (unsigned)index * TILE;
	for (unsigned lid = tile->first; lid < MIN(tile->first + TILE, tile->traffic->draft->stride); lid++) {
		uint32_t place = graph->destination_of[lid];

		if (place != NONE && traffic_includes(tile->traffic, &graph->destinations[place]) &&
		    !(tile->lids && tile->lids[lid] == LID_ARRIVED))
			wanted[count++] = (uint8_t)(lid - tile->first);
	}
	if (!count)
		return;
	vec_each(source, &tile->traffic->sources) {
		/* The rows lie too far apart for the processor to foresee. */
		const uint32_t *later = MIN(source + 2, vec_last(&tile->traffic->sources));

		for (unsigned line = 0; line < TILE && tile->first + line < tile->traffic->draft->stride; line += 64)
			__builtin_prefetch(draft_table(tile->traffic->draft, *later) + tile->first + line);
		send_tile(tile, *source, wanted, count);
	}
	/* The bound is for a forwarding loop that a false history has vouched for. */
	for (uint32_t pass = 0, more = true; more && pass < graph->size; pass++) {
		more = false;
		for (uint32_t row = 0; row < graph->size; row++)
			if (tile->pending[row]) {
				forward_tile(tile, row);
				more = true;
			}
	}
}

struct traffic_figures traffic_count(struct traffic *traffic, const uint8_t *lids)
{
	const struct graph *graph = traffic->draft->graph;
	unsigned stride = traffic->draft->stride;
	g_autoptr(arena_t) arena = arena_new();
	struct tile tiles[PARALLEL_WORKERS];
	struct traffic_figures figures = { 0 };

	for (unsigned i = 0; i < PARALLEL_WORKERS; i++)
		tiles[i] = (struct tile){ .traffic = traffic,
					  .lids = lids,
					  .load = arena_array(arena, uint32_t, graph->link_count),
					  .waiting = arena_alloc(arena, graph->size + 1, sizeof *tiles->waiting),
					  .pending = arena_array(arena, bool, graph->size) };
	parallel_each((stride + TILE - 1) / TILE, (size_t)graph->size * stride, count_tile, tiles);
	memset(traffic->load, 0, graph->link_count * sizeof *traffic->load);
	for (unsigned i = 0; i < PARALLEL_WORKERS; i++) {
		for (uint32_t link = 0; link < graph->link_count; link++)
			traffic->load[link] += tiles[i].load[link];
		figures.links += tiles[i].links;
	}
	for (uint32_t link = 0; link < graph->link_count; link++)
		figures.busiest = MAX(figures.busiest, traffic->load[link] * traffic->cost[link]);
	return figures;
}
