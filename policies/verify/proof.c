#include "policies/verify/proof.h"

#include "policies/verify/tile.h"
#include "policies/verify/trees.h"
#include "policies/verify/walk.h"
#include "schema/base/parallel.h"

/* Whether packets may leave the switches by a channel. */
static bool may_end_at(const struct network *network, uint32_t channel, unsigned lid)
{
	return network->exit[lid] == channel || network->exit[lid] == NONE ||
	       !network->reached[channel / network->width];
}

/* The turns are larger than the cache, so each pass over them reads several tiles. */
enum { TILES_PER_PASS = 4 };

struct reader {
	tile_row *tiles; /* one after another */
	struct turns *turns;
	bool loses_packets;
};

static void read_row(struct reader *reader, tile_row *tile, unsigned block, uint32_t row)
{
	const struct network *network = reader->turns->network;
	uint64_t leaving = tile_add_turns(tile, reader->turns, row, UINT64_MAX);

	bitset_each(slot, &leaving, TILE)
		if (!may_end_at(network, network_channel(network, row, tile[row][slot]), block * TILE + slot))
			reader->loses_packets = true;
}

static void read_tiles(void *readers, size_t pass, unsigned worker)
{
	struct reader *reader = (struct reader *)readers + worker;
	const struct network *network = reader->turns->network;
	unsigned first = (unsigned)pass * TILES_PER_PASS,
		 count = MIN(TILES_PER_PASS, network->routes->stride / TILE - first);

	for (unsigned i = 0; i < count; i++)
		tile_load(reader->tiles + i * network->rows, network, network->routes, first + i);
	for (uint32_t row = 0; row < network->rows; row++)
		for (unsigned i = 0; i < count; i++)
			read_row(reader, reader->tiles + i * network->rows, first + i, row);
}

/* Adds the turns of every entry. False if one loses packets. */
static bool read_all(struct turns *turns)
{
	const struct network *network = turns->network;
	struct reader readers[PARALLEL_WORKERS];
	bool loses_packets = false;

	for (unsigned i = 0; i < PARALLEL_WORKERS; i++)
		readers[i] = (struct reader){ .tiles = g_new(tile_row, network->rows * TILES_PER_PASS),
					      .turns = turns_new(network, 1) };
	parallel_each((network->routes->stride / TILE + TILES_PER_PASS - 1) / TILES_PER_PASS,
		      (size_t)network->rows * network->routes->stride, read_tiles, readers);
	for (unsigned i = 0; i < PARALLEL_WORKERS; i++) {
		loses_packets |= readers[i].loses_packets;
		turns_merge(turns, readers[i].turns);
		turns_free(readers[i].turns);
		g_free(readers[i].tiles);
	}
	return !loses_packets;
}

static uint32_t channel_for(const struct network *network, uint32_t row, unsigned lid)
{
	return network_channel(network, row, routes_table(network->routes, row)[lid]);
}

/* Adds the turn that follows one entry. False if the entry loses packets. */
static bool read_entry(struct turns *turns, uint32_t row, unsigned lid)
{
	const struct network *network = turns->network;
	uint32_t channel = channel_for(network, row, lid), far = network->next[channel];

	if (far == NO_ROW)
		return may_end_at(network, channel, lid);
	bitset_add(turns_from(turns, channel), channel_for(network, far, lid) - far * network->width);
	return true;
}

/* Adds the turns that lead into one entry. */
static void read_feeders(struct turns *turns, uint32_t row, unsigned lid)
{
	const struct network *network = turns->network;
	uint32_t first = row * network->width, turn = channel_for(network, row, lid) - first;

	for (uint32_t out = first; out < first + network->width; out++)
		if (network->next[out] != NO_ROW &&
		    routes_table(network->routes, network->next[out])[lid] == network->arrival[out])
			bitset_add(turns_from(turns, network_reverse(network, out)), turn);
}

/* Brings an earlier graph up to date. Each step is false if an entry loses packets, or if too much has changed. */
struct update {
	struct turns *turns;
	const struct network *now, *before;
	int64_t effort; /* in entries that may still be read one by one */
};

static bool update_links(struct update *update)
{
	const struct network *now = update->now;

	if (!memcmp(now->next, update->before->next, now->channels * sizeof *now->next))
		return true;
	for (uint32_t channel = 0; channel < now->channels; channel++) {
		if (now->next[channel] == update->before->next[channel])
			continue;
		uint32_t row = channel / now->width;

		memset(turns_from(update->turns, channel), 0, update->turns->words * sizeof(uint64_t));
		for (unsigned lid = 0; lid < now->routes->stride; lid++)
			if (channel_for(now, row, lid) == channel &&
			    (--update->effort < 0 || !read_entry(update->turns, row, lid)))
				return false;
	}
	return true;
}

static bool update_owners(struct update *update)
{
	const struct network *now = update->now;

	for (unsigned lid = 0; lid < now->routes->stride; lid++) {
		if (now->exit[lid] == update->before->exit[lid] || now->exit[lid] == NONE)
			continue;
		for (uint32_t row = 0; row < now->rows; row++)
			if (--update->effort < 0 || !read_entry(update->turns, row, lid))
				return false;
	}
	return true;
}

static bool update_entries(struct update *update)
{
	const struct routes *now = update->now->routes, *before = update->before->routes;

	for (uint32_t row = 0; row < now->switch_count; row++)
		table_each_difference(lid, routes_table(now, row), routes_table(before, row), now->stride) {
			if ((update->effort -= update->now->width) < 0 || !read_entry(update->turns, row, lid))
				return false;
			read_feeders(update->turns, row, lid);
		}
	return true;
}

static bool is_comparable(const struct network *a, const struct network *b)
{
	return a->rows == b->rows && a->width == b->width && a->routes->stride == b->routes->stride &&
	       !memcmp(a->reached, b->reached, a->rows * sizeof *a->reached);
}

static bool read_changes(struct turns *turns, const struct proof *earlier)
{
	struct update update = { turns, turns->network, earlier->network, network_patience(turns->network) };

	turns_copy(turns, earlier->turns);
	return update_links(&update) && update_owners(&update) && update_entries(&update);
}

/* Looks only at the turns that the proof lacks, or that led somewhere else. */
static bool orders_turns_from(const struct proof *proof, const struct turns *turns, uint32_t channel)
{
	const uint64_t *now = turns_from(turns, channel), *known = turns_from(proof->turns, channel);
	bool same_link = turns->network->next[channel] == proof->network->next[channel];

	for (uint32_t word = 0; word < turns->words; word++)
		for (uint64_t added = now[word] & ~(same_link ? known[word] : 0); added; added &= added - 1) {
			uint32_t turn = word * 64 + (uint32_t)__builtin_ctzll(added);

			if (proof->place[channel] >= proof->place[turns_target(turns, channel, turn)])
				return false;
		}
	return true;
}

bool proof_orders(const struct proof *proof, const struct turns *turns)
{
	const struct network *network = turns->network;
	const size_t size = (size_t)network->width * turns->words * sizeof *turns->bits;

	for (uint32_t first = 0; first < network->channels; first += network->width) {
		if (!memcmp(turns_from(turns, first), turns_from(proof->turns, first), size) &&
		    !memcmp(network->next + first, proof->network->next + first,
			    network->width * sizeof *network->next))
			continue;
		for (uint32_t channel = first; channel < first + network->width; channel++)
			if (!orders_turns_from(proof, turns, channel))
				return false;
	}
	return true;
}

static bool prove(struct proof *proof, const struct tables *tables, const struct proof *earlier)
{
	if (!(earlier ? read_changes(proof->turns, earlier) : read_all(proof->turns)))
		return false;
	struct tree_faults faults = trees_check(proof->turns, tables);

	if (faults.cyclic_groups || faults.incomplete_groups)
		return false;
	if (!earlier || !proof_orders(earlier, proof->turns))
		return turn_order_places(proof->turns, proof->place);
	memcpy(proof->place, earlier->place, proof->turns->vertices * sizeof *proof->place);
	return true;
}

struct proof *proof_make(const struct scope *scope, const struct tables *tables, const struct proof *earlier)
{
	if (tables->routes->lanes.vl_count != 1 || tables->lids->top >= tables->routes->stride)
		return NULL;
	g_autoptr(proof_t) proof = g_new0(struct proof, 1);
	struct arena *arena = proof->arena = arena_new();
	struct network *network = proof->network = network_new(arena, scope, tables, VIEW_INTENDED);

	if (!network->rows || !lanes_in_range(network, tables->routes))
		return NULL;
	proof->turns = arena_adopt(arena, turns_new(network, 1), (GDestroyNotify)turns_free);
	proof->place = arena_array(arena, uint32_t, network->channels);
	/* The turns of earlier tables may close a cycle that these alone do not have. */
	if (!earlier || !is_comparable(network, earlier->network) || !prove(proof, tables, earlier)) {
		turns_clear(proof->turns);
		if (!prove(proof, tables, NULL))
			return NULL;
	}
	network->routes = arena_adopt(arena, routes_share(tables->routes), (GDestroyNotify)routes_free);
	network->scope = NULL;
	network->lids = NULL;
	return g_steal_pointer(&proof);
}

void proof_free(struct proof *proof)
{
	if (proof)
		arena_free(proof->arena);
	g_free(proof);
}
