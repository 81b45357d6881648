#include "policies/routing/fill.h"

#include "schema/base/bitset.h"
#include "schema/base/parallel.h"

enum { STRIP = 512, LINK_SET_WORDS = PORT_NUMBERS / 64 };

/* One switch's table. Its links are numbered from 0 here. */
struct filler {
	struct draft *draft;
	uint32_t row;
	unsigned degree;
	const struct link *links;
	uint8_t *edited; /* the table, if it is being rewritten as a whole */
	/* The last set of links that was listed, and their ports: twice over, so that a list can start anywhere. */
	uint64_t listed[LINK_SET_WORDS];
	uint8_t ports[2 * PORT_NUMBERS];
	uint8_t before[PORT_NUMBERS]; /* by link: how many of the set come earlier */
	unsigned count;
};

static void filler_init(struct filler *filler, struct draft *draft, uint32_t row)
{
	const struct vertex *vertex = &draft->graph->switches[row];

	*filler = (struct filler){ .draft = draft,
				   .row = row,
				   .degree = vertex->end_link - vertex->first_link,
				   .links = draft->graph->links + vertex->first_link };
}

static inline bool is_missing(const struct filler *filler, unsigned lid)
{
	return (filler->edited ? filler->edited : draft_table(filler->draft, filler->row))[lid] == LFT_NO_ROUTE;
}

static inline void put(struct filler *filler, unsigned lid, uint8_t port)
{
	if (filler->edited)
		filler->edited[lid] = port;
	else
		draft_set(filler->draft, filler->row, lid, port);
}

static void list_ports(struct filler *filler, const uint64_t *allowed)
{
	unsigned count = 0;

	if (!memcmp(filler->listed, allowed, sizeof filler->listed))
		return;
	memcpy(filler->listed, allowed, sizeof filler->listed);
	for (unsigned i = 0; i < filler->degree; i++) {
		filler->before[i] = (uint8_t)count;
		filler->ports[count] = filler->links[i].port;
		count += bitset_has(allowed, i);
	}
	memcpy(filler->ports + count, filler->ports, count);
	filler->count = count;
}

static uint8_t least_overlapping(const struct draft *draft, uint32_t row, const uint8_t *ports, unsigned count,
				 unsigned first, const struct destination *destination)
{
	uint8_t best = LFT_NO_ROUTE;
	unsigned least = UINT_MAX;

	for (unsigned i = 0; i < count && least; i++) {
		uint8_t port = ports[(first + i) % count];
		unsigned overlap = draft_overlap(draft, draft->graph->link_at[row][port], destination);

		if (overlap < least) {
			best = port;
			least = overlap;
		}
	}
	return best;
}

/* Spreads the missing entries of one switch's LIDs over a list of ports. */
static void deal(struct filler *filler, uint32_t to, const uint8_t *ports, unsigned count)
{
	const struct graph *graph = filler->draft->graph;
	const struct destination *destination = graph->destinations + graph->switches[to].first_destination;
	const struct destination *end = graph->destinations + graph->switches[to].end_destination;
	unsigned turn = count > 1 ? (unsigned)(blob_mix(to, (uint64_t)filler->row << 32) >> 40) % count : 0;

	for (; destination < end; destination++) {
		if (!is_missing(filler, destination->lid))
			continue;
		put(filler, destination->lid,
		    G_UNLIKELY(destination->lmc)
			    ? least_overlapping(filler->draft, filler->row, ports, count, turn, destination)
			    : ports[turn]);
		turn = turn + 1 < count ? turn + 1 : 0;
	}
}

static void fill_towards(struct filler *filler, uint32_t to, const uint64_t *allowed)
{
	const struct graph *graph = filler->draft->graph;
	const struct destination *destination = graph->destinations + graph->switches[to].first_destination;
	const struct destination *end = graph->destinations + graph->switches[to].end_destination;

	if (filler->row == to) {
		for (; destination < end; destination++)
			put(filler, destination->lid, destination->port);
		return;
	}
	if (destination == end)
		return;
	/* The links are taken from a place that varies with both switches. Any will do for a switch's own LIDs. */
	unsigned start = (filler->row + to) % filler->degree, first = bitset_next(allowed, filler->degree, start);
	const struct destination *past_own = destination;

	for (const struct destination *gap = destination; gap < end; gap++) {
		if (!is_missing(filler, gap->lid))
			continue;
		if (gap->kind != DESTINATION_SWITCH) {
			list_ports(filler, allowed);
			deal(filler, to, filler->ports + filler->before[start], filler->count);
			return;
		}
		past_own = gap + 1;
	}
	first = first < filler->degree ? first : bitset_next(allowed, filler->degree, 0);
	for (; destination < past_own; destination++)
		if (is_missing(filler, destination->lid))
			put(filler, destination->lid, filler->links[first].port);
}

static void mark_allowed(uint8_t *restrict bits, uint8_t bit, const uint8_t *here, const uint8_t *there, bool up,
			 size_t count)
{
	for (size_t i = 0; i < count; i++)
		bits[i] |= bit & -paths_step_allowed(here[i], there[i], up);
}

/* Finds the allowed links towards a strip of switches, eight links at a time: a byte each suits vector instructions. */
static void find_allowed(const struct filler *filler, uint32_t first, uint64_t (*allowed)[LINK_SET_WORDS])
{
	const struct paths *paths = &filler->draft->paths;
	const uint8_t *here = paths_labels(paths, filler->row) + first;
	const bool *goes_up = paths->up + (filler->links - filler->draft->graph->links);
	size_t count = MIN(STRIP, paths->stride - first);

	memset(allowed, 0, count * sizeof *allowed);
	for (unsigned group = 0; group < filler->degree; group += 8) {
		uint8_t bits[STRIP] = { 0 };

		for (unsigned link = group; link < MIN(group + 8, filler->degree); link++)
			mark_allowed(bits, (uint8_t)(1U << link % 8), here,
				     paths_labels(paths, filler->links[link].to) + first, goes_up[link], count);
		for (size_t i = 0; i < count; i++)
			allowed[i][group / 64] |= (uint64_t)bits[i] << group % 64;
	}
}

static void fill_row(void *draft, size_t row, unsigned worker G_GNUC_UNUSED)
{
	const struct graph *graph = ((struct draft *)draft)->graph;
	uint64_t allowed[STRIP][LINK_SET_WORDS];
	struct filler filler;

	if (!graph_routes(graph, (uint32_t)row))
		return;
	filler_init(&filler, draft, (uint32_t)row);
	filler.edited = routes_edit(filler.draft->routes, filler.row);
	for (uint32_t to = 0; to < graph->size; to++) {
		if (to % STRIP == 0)
			find_allowed(&filler, to, allowed);
		fill_towards(&filler, to, allowed[to % STRIP]);
	}
}

void fill_all(struct draft *draft)
{
	parallel_each(draft->graph->size, (size_t)draft->graph->size * draft->stride, fill_row, draft);
}

static void fill_gap(struct filler *filler, unsigned lid)
{
	const struct graph *graph = filler->draft->graph;
	uint32_t to = graph->destinations[graph->destination_of[lid]].row;
	uint64_t allowed[LINK_SET_WORDS] = { 0 };

	for (unsigned i = 0; i < filler->degree; i++)
		if (paths_allow(&filler->draft->paths, graph, graph->switches[filler->row].first_link + i, to))
			bitset_add(allowed, i);
	fill_towards(filler, to, allowed);
}

static void fill_gaps(struct draft *draft, uint32_t row)
{
	const uint64_t *written = table_suspect_blocks(draft_table(draft, row), draft_installed(draft, row));
	struct filler filler;

	filler_init(&filler, draft, row);
	bitset_each(block, written, draft->stride / LFT_BLOCK_SIZE) {
		if (!memchr(draft_table(draft, row) + block * LFT_BLOCK_SIZE, LFT_NO_ROUTE, LFT_BLOCK_SIZE))
			continue;
		for (unsigned lid = block * LFT_BLOCK_SIZE; lid < (block + 1) * LFT_BLOCK_SIZE; lid++)
			if (is_missing(&filler, lid) && draft->graph->destination_of[lid] != NONE)
				fill_gap(&filler, lid);
	}
}

void fill_few(struct draft *draft)
{
	for (uint32_t row = 0; row < draft->graph->size; row++)
		if (graph_routes(draft->graph, row) && draft_table(draft, row) != draft_installed(draft, row))
			fill_gaps(draft, row);
}
