#include "policies/routing/fill.h"

#include "schema/base/bitset.h"
#include "schema/base/parallel.h"

enum { STRIP = 512, LINK_SET_WORDS = PORT_NUMBERS / 64 };

/* Writes one switch's table. The hot loops keep a copy, which the compiler need not read again after each store. */
struct pen {
	struct draft *draft;
	uint32_t row;
	const uint8_t *table; /* the draft has written it before, so it will not move */
	uint8_t *edited;      /* the same, if it is being rewritten as a whole; else NULL */
};

/* The switch's links are numbered from 0 here. */
struct filler {
	struct pen pen;
	unsigned degree;
	const struct link *links;
	/* The last set of links that was listed, and their ports: twice over, so that a list can start anywhere. */
	uint64_t listed[LINK_SET_WORDS];
	uint8_t ports[2 * PORT_NUMBERS];
	uint8_t before[PORT_NUMBERS]; /* by link: how many of the set come earlier */
	unsigned count;
};

static void filler_init(struct filler *filler, struct draft *draft, uint32_t row)
{
	const struct vertex *vertex = &draft->graph->switches[row];

	*filler = (struct filler){ .pen = { draft, row, draft_table(draft, row), NULL },
				   .degree = vertex->end_link - vertex->first_link,
				   .links = draft->graph->links + vertex->first_link };
}

static inline bool is_missing(struct pen pen, unsigned lid)
{
	return pen.table[lid] == LFT_NO_ROUTE;
}

static inline void put(struct pen pen, unsigned lid, uint8_t port)
{
	if (G_LIKELY(pen.edited))
		pen.edited[lid] = port;
	else
		draft_set(pen.draft, pen.row, lid, port);
}

static void list_ports(struct filler *filler, const uint64_t *allowed)
{
	const struct link *links = filler->links;
	uint64_t set[LINK_SET_WORDS];
	unsigned count = 0;

	if (!memcmp(filler->listed, allowed, sizeof set))
		return;
	memcpy(filler->listed, memcpy(set, allowed, sizeof set), sizeof set);
	for (unsigned i = 0, degree = filler->degree; i < degree; i++) {
		filler->before[i] = (uint8_t)count;
		filler->ports[count] = links[i].port;
		count += bitset_has(set, i);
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
	const struct pen pen = filler->pen;
	const struct graph *graph = pen.draft->graph;
	const struct destination *destination = graph->destinations + graph->switches[to].first_destination;
	const struct destination *end = graph->destinations + graph->switches[to].end_destination;
	unsigned turn = count > 1 ? (unsigned)(blob_mix(to, (uint64_t)filler->pen.row << 32) >> 40) % count : 0;

	for (; destination < end; destination++) {
		if (!is_missing(pen, destination->lid))
			continue;
		put(pen, destination->lid,
		    G_UNLIKELY(destination->lmc)
			    ? least_overlapping(pen.draft, pen.row, ports, count, turn, destination)
			    : ports[turn]);
		turn = turn + 1 < count ? turn + 1 : 0;
	}
}

static void fill_towards(struct filler *filler, uint32_t to, const uint64_t *allowed)
{
	const struct pen pen = filler->pen;
	const struct graph *graph = pen.draft->graph;
	const struct destination *destination = graph->destinations + graph->switches[to].first_destination;
	const struct destination *end = graph->destinations + graph->switches[to].end_destination;

	if (filler->pen.row == to) {
		for (; destination < end; destination++)
			put(pen, destination->lid, destination->port);
		return;
	}
	if (destination == end)
		return;
	/* The links are taken from a place that varies with both switches. Any will do for a switch's own LIDs. */
	unsigned start = (filler->pen.row + to) % filler->degree, first = bitset_next(allowed, filler->degree, start);
	const struct destination *past_own = destination;

	for (const struct destination *gap = destination; gap < end; gap++) {
		if (!is_missing(pen, gap->lid))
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
		if (is_missing(pen, destination->lid))
			put(pen, destination->lid, filler->links[first].port);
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
	const struct paths *paths = &filler->pen.draft->paths;
	const uint8_t *here = paths_labels(paths, filler->pen.row) + first;
	const bool *goes_up = paths->up + (filler->links - filler->pen.draft->graph->links);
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
	filler.pen.table = filler.pen.edited = routes_edit(filler.pen.draft->routes, filler.pen.row);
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
	const struct graph *graph = filler->pen.draft->graph;
	uint32_t to = graph->destinations[graph->destination_of[lid]].row;
	uint64_t allowed[LINK_SET_WORDS] = { 0 };

	for (unsigned i = 0; i < filler->degree; i++)
		if (paths_allow(&filler->pen.draft->paths, graph, graph->switches[filler->pen.row].first_link + i, to))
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
			if (is_missing(filler.pen, lid) && draft->graph->destination_of[lid] != NONE)
				fill_gap(&filler, lid);
	}
}

void fill_few(struct draft *draft)
{
	for (uint32_t row = 0; row < draft->graph->size; row++)
		if (graph_routes(draft->graph, row) && draft_table(draft, row) != draft_installed(draft, row))
			fill_gaps(draft, row);
}
