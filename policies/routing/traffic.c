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
	uint32_t mbps = 0;
	double cost = 0;

	for (uint32_t link = 0; link < graph->link_count; link++)
		total += graph->links[link].mbps;
	for (uint32_t link = 0; link < graph->link_count; link++) {
		if (graph->links[link].mbps != mbps)
			cost = (double)total / graph->link_count / (mbps = graph->links[link].mbps);
		traffic->cost[link] = cost;
	}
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

uint32_t traffic_flow_at(struct traffic *traffic, uint32_t start, unsigned lid, const struct routes *before,
			 uint32_t limit)
{
	const struct graph *graph = traffic->draft->graph;
	uint32_t *stack = traffic->wave, depth = 0, hosts = 0;

	/* Each switch has one entry, so only a loop through the start could bring one up twice. */
	for (stack[depth++] = start; depth;) {
		uint32_t row = stack[--depth];

		if ((hosts += traffic->senders[row]) > limit)
			break;
		traffic->entries_read += graph->switches[row].end_link - graph->switches[row].first_link;
		graph_each_link(link, graph, row) {
			uint32_t far = graph->links[link].to;
			uint8_t port = graph->links[link].far_port;

			if (draft_table(traffic->draft, far)[lid] == port && far != start &&
			    (!before || routes_table(before, far)[lid] == port))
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
	uint32_t *load; /* by traffic_exit() */
	/* By row, and one more for what leaves the switches. */
	uint16_t (*waiting)[TILE]; /* the hosts whose packets have got this far */
	bool *pending;
	uint32_t *wave;
	_Alignas(64) uint64_t links; /* each worker writes to a cache line of its own */
};

/* Passes on what waits at one switch. */
static void forward_tile(struct tile *tile, uint32_t row)
{
	const struct traffic *traffic = tile->traffic;
	const uint8_t *table = draft_table(traffic->draft, row) + tile->first;
	const uint32_t size = traffic->draft->graph->size;
	uint16_t *waiting = tile->waiting[row];

	tile->pending[row] = false;
	for (unsigned group = 0; group < TILE; group += 4) {
		uint64_t rest;

		memcpy(&rest, waiting + group, sizeof rest);
		for (rest = GUINT64_FROM_LE(rest); rest;) {
			unsigned lane = (unsigned)__builtin_ctzll(rest) / 16, i = group + lane;
			uint32_t exit = traffic_exit(traffic, row, table[i]), far = traffic->far[exit];

			tile->load[exit] += waiting[i];
			tile->waiting[far][i] += waiting[i];
			tile->pending[far] = true;
			tile->links += far != size;
			waiting[i] = 0;
			rest &= ~((uint64_t)UINT16_MAX << lane * 16);
		}
	}
}

/* The first hop, which is most of the work: `wanted` lists the tile's LIDs that are counted. */
static void send_tile(struct tile *tile, uint32_t row, const uint8_t *wanted, unsigned count)
{
	const struct traffic *traffic = tile->traffic;
	const uint8_t *table = draft_table(traffic->draft, row) + tile->first;
	const unsigned nowhere = traffic->width - 1, size = traffic->draft->graph->size;
	const uint16_t *far = traffic->far + traffic_exit(traffic, row, 0), hosts = (uint16_t)traffic->senders[row];
	uint32_t *load = tile->load + traffic_exit(traffic, row, 0), uses[PORT_NUMBERS], links = 0;
	uint16_t(*waiting)[TILE] = tile->waiting;

	memset(uses, 0, traffic->width * sizeof *uses);
	for (unsigned k = 0; k < count; k++) {
		unsigned i = wanted[k], port = MIN(table[i], nowhere);

		waiting[far[port]][i] += hosts;
		uses[port]++;
	}
	for (unsigned port = 0; port < nowhere; port++) {
		load[port] += uses[port] * hosts;
		links += far[port] != size ? uses[port] : 0;
		tile->pending[far[port]] = true;
	}
	tile->links += links;
}

/* The rows lie too far apart for the processor to foresee, so this fetches the tile of one that is due soon. */
static void prefetch_tile(const struct tile *tile, const uint32_t *rows, size_t now, size_t count)
{
	const struct draft *draft = tile->traffic->draft;
	const uint8_t *table = draft_table(draft, rows[MIN(now + 4, count - 1)]);

	for (unsigned lid = tile->first; lid < MIN(tile->first + TILE, draft->stride); lid += LFT_BLOCK_SIZE)
		__builtin_prefetch(table + lid);
}

/* False if nothing was waiting. */
static bool forward_wave(struct tile *tile)
{
	uint32_t count = 0;

	for (uint32_t row = 0; row < tile->traffic->draft->graph->size; row++) {
		tile->wave[count] = row;
		count += tile->pending[row];
	}
	for (uint32_t i = 0; i < count; i++) {
		prefetch_tile(tile, tile->wave, i, count);
		forward_tile(tile, tile->wave[i]);
	}
	return count;
}

static void count_tile(void *tiles, size_t index, unsigned worker)
{
	struct tile *tile = (struct tile *)tiles + worker;
	const struct traffic *traffic = tile->traffic;
	const struct graph *graph = traffic->draft->graph;
	uint8_t wanted[TILE];
	unsigned count = 0;

	tile->first = (unsigned)index * TILE;
	for (unsigned lid = tile->first; lid < MIN(tile->first + TILE, traffic->draft->stride); lid++) {
		uint32_t place = graph->destination_of[lid];

		if (place != NONE && traffic_includes(traffic, &graph->destinations[place]) &&
		    !(tile->lids && tile->lids[lid] == LID_ARRIVED))
			wanted[count++] = (uint8_t)(lid - tile->first);
	}
	for (size_t i = 0; count && i < traffic->sources.count; i++) {
		prefetch_tile(tile, traffic->sources.items, i, traffic->sources.count);
		send_tile(tile, traffic->sources.items[i], wanted, count);
	}
	for (uint32_t hops = 0; forward_wave(tile); hops++)
		/* A forwarding loop that a false history has vouched for must not spill into the next tile. */
		if (hops == graph->size) {
			memset(tile->waiting, 0, graph->size * sizeof *tile->waiting);
			memset(tile->pending, false, graph->size);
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
					  .load = arena_array(arena, uint32_t, graph->size * traffic->width),
					  .wave = arena_array(arena, uint32_t, graph->size + 1),
					  .waiting = arena_alloc(arena, graph->size + 1, sizeof *tiles->waiting),
					  .pending = arena_array(arena, bool, graph->size + 1) };
	parallel_each((stride + TILE - 1) / TILE, (size_t)graph->size * stride, count_tile, tiles);
	memset(traffic->load, 0, graph->link_count * sizeof *traffic->load);
	for (unsigned i = 0; i < PARALLEL_WORKERS; i++) {
		for (uint32_t link = 0; link < graph->link_count; link++)
			traffic->load[link] +=
				tiles[i].load[traffic_exit(traffic, graph->links[link].from, graph->links[link].port)];
		figures.links += tiles[i].links;
	}
	for (uint32_t link = 0; link < graph->link_count; link++)
		figures.busiest = MAX(figures.busiest, traffic->load[link] * traffic->cost[link]);
	return figures;
}
