#include "policies/routing/tiers.h"

#include "schema/base/bitset.h"

enum { TIER_UNKNOWN = UINT8_MAX };

/* Visits each neighbour once. */
#define each_neighbour_link(link, graph, row) \
	graph_each_link(link, graph, row)     \
		if (!link_is_parallel(graph, link))

static bool is_inner(const struct graph *graph, const struct tiers *tiers, uint32_t row)
{
	return graph_routes(graph, row) && !tiers->spur[row];
}

static void prune_spurs(const struct graph *graph, struct tiers *tiers)
{
	g_autofree uint32_t *degree = g_new0(uint32_t, graph->size + 1);

	for (uint32_t row = 0; row < graph->size; row++) {
		tiers->hosts[row] = graph->switches[row].places;
		each_neighbour_link(link, graph, row)
			degree[row]++;
	}
	for (uint32_t first = 0; first < graph->size; first++)
		for (uint32_t row = first, stem = NONE; degree[row] == 1; row = stem) {
			graph_each_link(link, graph, row)
				if (!tiers->spur[graph->links[link].to])
					stem = graph->links[link].to;
			tiers->spur[row] = true;
			tiers->hosts[stem] += tiers->hosts[row];
			degree[row] = 0;
			degree[stem]--;
		}
}

/* A spine or core may hold a few hosts. A leaf holds many for its size, or about as many as any switch does. */
static bool holds_many_hosts(const struct vertex *vertex, uint32_t most)
{
	return vertex->places && vertex->role == ROLE_NONE &&
	       (vertex->places * 3 >= vertex->end_link - vertex->first_link || vertex->places * 2 >= most);
}

static void mark_leaves(const struct graph *graph, struct tiers *tiers)
{
	uint32_t most = 0;

	for (uint32_t row = 0; row < graph->size; row++) {
		enum role role = graph->switches[row].role;

		tiers->tier[row] = role >= ROLE_LEAF && role <= ROLE_CORE ? (uint8_t)(role - ROLE_LEAF) : TIER_UNKNOWN;
		if (!tiers->spur[row])
			most = MAX(most, graph->switches[row].places);
	}
	/* The fullest first: a switch that joins several fuller leaves is above them. */
	for (uint32_t places = most; places; places--)
		for (uint32_t row = 0; row < graph->size; row++) {
			unsigned leaves = 0;

			if (graph->switches[row].places != places || tiers->spur[row] ||
			    !holds_many_hosts(&graph->switches[row], most))
				continue;
			each_neighbour_link(link, graph, row)
				leaves += tiers->tier[graph->links[link].to] == 0;
			if (leaves < 2)
				tiers->tier[row] = 0;
		}
}

static void raise_tier(const struct graph *graph, struct tiers *tiers, uint8_t tier)
{
	for (uint32_t row = 0; row < graph->size; row++) {
		if (tiers->tier[row] != tier)
			continue;
		graph_each_link(link, graph, row) {
			uint32_t above = graph->links[link].to;

			if (tiers->tier[above] == TIER_UNKNOWN)
				tiers->tier[above] = (uint8_t)(tier + 1);
		}
	}
}

/* By row, where its links start: the leaves that it is cabled to, each once. */
struct leaf_lists {
	uint16_t *leaves;
	uint8_t *count;
};

static void list_leaf(const struct graph *graph, struct leaf_lists *lists, uint32_t leaf)
{
	each_neighbour_link(link, graph, leaf) {
		uint32_t far = graph->links[link].to;

		lists->leaves[graph->switches[far].first_link + lists->count[far]++] = (uint16_t)leaf;
	}
}

/* Whether some one leaf is cabled to most of this switch's neighbours, as happens to a leaf with no hosts yet. */
static bool resembles_leaf(const struct graph *graph, const struct leaf_lists *lists, uint32_t row, uint8_t *shared)
{
	unsigned neighbours = 0, most = 0, looked = 0;

	each_neighbour_link(link, graph, row)
		neighbours++;
	memset(shared, 0, graph->size);
	each_neighbour_link(link, graph, row) {
		if (2 * (most + neighbours - looked++) <= neighbours)
			return false;
		const uint16_t *leaf = lists->leaves + graph->switches[graph->links[link].to].first_link;

		for (const uint16_t *end = leaf + lists->count[graph->links[link].to]; leaf < end; leaf++)
			if (++shared[*leaf] > most)
				most++;
	}
	return most > 1 && 2 * most > neighbours;
}

static void mark_empty_leaves(const struct graph *graph, struct tiers *tiers)
{
	g_autofree uint16_t *leaves = g_new(uint16_t, graph->link_count + 1);
	g_autofree uint8_t *count = g_malloc0(graph->size + 1), *shared = g_malloc(graph->size + 1);
	struct leaf_lists lists = { leaves, count };

	for (uint32_t row = 0; row < graph->size; row++)
		if (tiers->tier[row] == 0)
			list_leaf(graph, &lists, row);
	for (uint32_t row = 0; row < graph->size; row++)
		if (tiers->tier[row] == TIER_UNKNOWN && resembles_leaf(graph, &lists, row, shared)) {
			tiers->tier[row] = 0;
			list_leaf(graph, &lists, row);
		}
}

/* A pod with no hosts yet hangs upside down from the cores: its spines seem to be tier 3, and its leaves tier 4. */
static void turn_over_empty_pods(const struct graph *graph, struct tiers *tiers)
{
	bool any = false;

	for (uint32_t row = 0; row < graph->size; row++) {
		bool last = tiers->tier[row] == 4 && !tiers->spur[row];

		graph_each_link(link, graph, row)
			last = last && tiers->tier[graph->links[link].to] == 3;
		if (last)
			tiers->tier[row] = 0;
		any |= last;
	}
	for (uint32_t row = 0; any && row < graph->size; row++)
		if (tiers->tier[row] && graph->switches[row].role == ROLE_NONE)
			tiers->tier[row] = TIER_UNKNOWN;
}

static void raise_all_tiers(const struct graph *graph, struct tiers *tiers)
{
	for (uint8_t tier = 0; tier < TIER_MAX && memchr(tiers->tier, TIER_UNKNOWN, graph->size); tier++)
		raise_tier(graph, tiers, tier);
}

struct tiers tiers_find(struct arena *arena, const struct graph *graph)
{
	struct tiers tiers = {
		.tier = arena_array(arena, uint8_t, graph->size + 1),
		.spur = arena_array(arena, bool, graph->size + 1),
		.hosts = arena_array(arena, uint32_t, graph->size + 1),
	};
	uint32_t first = NONE;
	bool any_leaf = false;

	prune_spurs(graph, &tiers);
	mark_leaves(graph, &tiers);
	for (uint32_t row = 0; row < graph->size; row++)
		if (is_inner(graph, &tiers, row)) {
			any_leaf |= tiers.tier[row] == 0;
			if (tiers.tier[row] == TIER_UNKNOWN && (first == NONE || tiers.hosts[row] > tiers.hosts[first]))
				first = row;
		}
	if (!any_leaf && first != NONE)
		tiers.tier[first] = 0;
	raise_tier(graph, &tiers, 0);
	mark_empty_leaves(graph, &tiers);
	raise_all_tiers(graph, &tiers);
	turn_over_empty_pods(graph, &tiers);
	raise_all_tiers(graph, &tiers);
	for (uint32_t row = 0; row < graph->size; row++)
		tiers.tier[row] = tiers.spur[row] ? 0 : MIN(tiers.tier[row], TIER_MAX);
	return tiers;
}

static unsigned highest_tier(const struct graph *graph, const struct tiers *tiers)
{
	unsigned highest = 0;

	for (uint32_t row = 0; row < graph->size; row++)
		if (is_inner(graph, tiers, row))
			highest = MAX(highest, tiers->tier[row]);
	return highest;
}

/* Adds to the set of each switch those of all the switches above it, or of all below it. */
static void gather(const struct graph *graph, const struct tiers *tiers, uint64_t *sets, bool from_above)
{
	size_t words = bitset_words(graph->size);
	unsigned highest = highest_tier(graph, tiers);

	for (unsigned step = 0; step <= highest; step++)
		for (uint32_t row = 0; row < graph->size; row++) {
			unsigned tier = from_above ? highest - step : step;

			if (tiers->tier[row] != tier)
				continue;
			each_neighbour_link(link, graph, row) {
				uint32_t other = graph->links[link].to;

				if (from_above ? tiers->tier[other] > tier : tiers->tier[other] < tier)
					for (size_t word = 0; word < words; word++)
						sets[row * words + word] |= sets[other * words + word];
			}
		}
}

static uint64_t *singletons(const struct graph *graph)
{
	size_t words = bitset_words(graph->size);
	uint64_t *sets = g_new0(uint64_t, (graph->size + 1) * words);

	for (uint32_t row = 0; row < graph->size; row++)
		bitset_add(sets + row * words, row);
	return sets;
}

/* The share of the host pairs on leaves that have a switch above both. */
static double share_with_common_top(const struct graph *graph, const struct tiers *tiers)
{
	g_autofree uint64_t *reach = singletons(graph);
	double pairs = 0, joined = 0;

	gather(graph, tiers, reach, false);
	gather(graph, tiers, reach, true);
	for (uint32_t a = 0; a < graph->size; a++) {
		if (!is_inner(graph, tiers, a) || tiers->tier[a])
			continue;
		for (uint32_t b = 0; b < a; b++) {
			double weight =
				tiers->spur[b] || tiers->tier[b] ? 0 : (double)tiers->hosts[a] * tiers->hosts[b];

			pairs += weight;
			joined += bitset_has(reach + a * bitset_words(graph->size), b) ? weight : 0;
		}
	}
	return pairs > 0 ? joined / pairs : 1;
}

bool tiers_form_tree(struct arena *arena, const struct graph *graph, const struct tiers *tiers, const char **why)
{
	unsigned inner = 0, leaves = 0, hosts = 0, raised_hosts = 0, sideways = 0;

	for (uint32_t row = 0; row < graph->size; row++) {
		if (!is_inner(graph, tiers, row))
			continue;
		inner++;
		leaves += !tiers->tier[row];
		hosts += tiers->hosts[row];
		raised_hosts += tiers->tier[row] && graph->switches[row].role == ROLE_NONE ? tiers->hosts[row] : 0;
		graph_each_link(link, graph, row)
			sideways += !tiers->spur[graph->links[link].to] &&
				    tiers->tier[graph->links[link].to] == tiers->tier[row];
	}
	if (inner <= 1) {
		*why = "the switches form no ring, so each pair has one way between them";
		return true;
	}
	double joined = share_with_common_top(graph, tiers);

	if (sideways * 5 > graph->link_count) {
		*why = arena_printf(arena, "it is no fat tree, since %u of %u cables join switches of the same level",
				    sideways / 2, graph->link_count / 2);
	} else if (raised_hosts * 3 > hosts) {
		*why = arena_printf(arena, "it is no fat tree, since %u of %u hosts are not on leaves", raised_hosts,
				    hosts);
	} else if (joined < 0.8) {
		*why = arena_printf(arena, "it is no fat tree, since %.0f%% of host pairs have no switch above both",
				    100 * (1 - joined));
	} else {
		*why = arena_printf(arena, "the cabling is a fat tree with %u %s", leaves,
				    leaves == 1 ? "leaf" : "leaves");
		return true;
	}
	return false;
}

uint32_t tiers_best_leaf(const struct graph *graph, const struct tiers *tiers)
{
	g_autofree uint64_t *above = singletons(graph);
	uint32_t best = NONE;
	size_t best_score = 0;

	gather(graph, tiers, above, true);
	for (uint32_t row = 0; row < graph->size; row++) {
		size_t score = bitset_count(above + row * bitset_words(graph->size), graph->size);

		if (!tiers->tier[row] && !tiers->spur[row])
			score += graph->size;
		if (graph->switches[row].stage == 0 && score > best_score) {
			best = row;
			best_score = score;
		}
	}
	return best;
}

uint32_t *tiers_planes(struct arena *arena, const struct graph *graph, const struct tiers *tiers)
{
	uint32_t *plane = arena_array(arena, uint32_t, graph->size);

	for (unsigned tier = highest_tier(graph, tiers) + 1; tier--;)
		for (uint32_t row = 0; row < graph->size; row++) {
			uint32_t lowest = NONE;

			if (tiers->tier[row] != tier)
				continue;
			graph_each_link(link, graph, row)
				if (tiers->tier[graph->links[link].to] > tier)
					lowest = MIN(lowest, plane[graph->links[link].to]);
			plane[row] = lowest == NONE ? row : lowest;
		}
	return plane;
}

void tiers_share_upwards(const struct graph *graph, const struct tiers *tiers, double *amounts)
{
	for (unsigned tier = 0, highest = highest_tier(graph, tiers); tier < highest; tier++)
		for (uint32_t row = 0; row < graph->size; row++) {
			double bandwidth = 0;

			if (tiers->tier[row] != tier)
				continue;
			graph_each_link(link, graph, row)
				if (tiers->tier[graph->links[link].to] > tier)
					bandwidth += graph->links[link].mbps;
			graph_each_link(link, graph, row)
				if (tiers->tier[graph->links[link].to] > tier)
					amounts[graph->links[link].to] +=
						amounts[row] * graph->links[link].mbps / bandwidth;
		}
}
