/*
 * In each tile, all senders start together and advance hop by hop, and those that meet at a switch go on as one crowd.
 * Routes to one LID merge quickly, so nearly all the work is the first hop: one sequential pass over the entries.
 */
#include "policies/verify/flow.h"

#include "policies/verify/tile.h"
#include "policies/verify/walk.h"
#include "schema/base/parallel.h"

enum { MAX_HOPS = 255 }; /* no switch is over 63 hops from the manager, so this is a loop */

/* Where packets are after some number of hops. */
struct wave {
	uint64_t *lids;          /* by row: a set of the tile's LIDs */
	uint32_t (*crowd)[TILE]; /* by row */
};

struct worker {
	const struct network *network;
	const struct routes *routes;
	const uint64_t *apart;
	bool quick;
	struct arena *arena;
	struct flow *flow;
	struct walk *walk; /* only with several lanes; it then finds the turns */
	struct trail trail;

	unsigned first_lid;
	uint64_t tile_apart;
	tile_row *entries;
	uint32_t host_pairs[TILE]; /* CROWD_HOSTS for a host's LID, else 0 */
	uint64_t *sent;            /* by row: the LIDs whose packets have left it, and whose turns are known */
	struct wave now, next;
};

static void split_crowd(const struct worker *worker, unsigned slot, uint32_t crowd, uint32_t pairs[LOSS_KINDS])
{
	bool owned = worker->network->exit[worker->first_lid + slot] != NONE;

	pairs[LOSS_HOST_PAIRS] = crowd & worker->host_pairs[slot];
	pairs[LOSS_SERVICE_PAIRS] = owned ? (crowd & CROWD_HOSTS) + crowd / CROWD_SERVICE - pairs[LOSS_HOST_PAIRS] : 0;
}

static void add_loss(struct loss *loss, uint64_t pairs, unsigned lid)
{
	if (pairs && (!loss->pairs || lid < loss->lid))
		loss->lid = (uint16_t)lid;
	loss->pairs += pairs;
}

/* A crowd leaves by a channel that leads to no switch. */
static void leave(struct worker *worker, uint32_t row, uint32_t channel, unsigned slot, uint32_t crowd, unsigned hops)
{
	struct flow *flow = worker->flow;
	unsigned lid = worker->first_lid + slot;
	uint32_t pairs[LOSS_KINDS];

	split_crowd(worker, slot, crowd, pairs);
	if (channel != worker->network->exit[lid]) {
		for (unsigned kind = 0; kind < LOSS_KINDS; kind++) {
			add_loss(&flow->losses[row][kind], pairs[kind], lid);
			flow->lost[kind] += pairs[kind];
		}
	} else if (pairs[LOSS_HOST_PAIRS]) {
		flow->delivered += pairs[LOSS_HOST_PAIRS];
		flow->hops += (uint64_t)hops * pairs[LOSS_HOST_PAIRS];
		flow->max_hops = MAX(flow->max_hops, hops);
	}
}

static uint64_t take_turns(const struct worker *worker, uint32_t row, uint64_t lids)
{
	uint64_t leaving = tile_add_turns(worker->entries, worker->flow->turns, row, lids & ~worker->tile_apart);

	if (lids & worker->tile_apart)
		leaving |= tile_add_turns(worker->entries, worker->flow->apart, row, lids & worker->tile_apart);
	return leaving;
}

/* Moves the crowds at one switch into the next wave. */
static void forward(struct worker *worker, uint32_t row, uint64_t lids, const uint32_t *crowd, unsigned hops)
{
	const uint32_t first = row * worker->network->width;
	const uint16_t *restrict next = worker->network->next + first;
	const uint8_t *restrict entries = worker->entries[row];
	uint32_t *restrict load = worker->flow->load + first;
	const struct wave wave = worker->next;

	for (; lids; lids &= lids - 1) {
		size_t slot = (size_t)__builtin_ctzll(lids), port = entries[slot], far = next[port];

		if (G_UNLIKELY(far == NO_ROW)) {
			leave(worker, row, first + (uint32_t)port, (unsigned)slot, crowd[slot], hops);
			continue;
		}
		load[port] += crowd[slot] & worker->host_pairs[slot];
		wave.crowd[far][slot] += crowd[slot];
		wave.lids[far] |= lids & -lids;
	}
}

static void load_tile(struct worker *worker, unsigned block)
{
	worker->first_lid = block * TILE;
	worker->tile_apart = worker->apart ? worker->apart[block] : 0;
	for (unsigned slot = 0; slot < TILE; slot++)
		worker->host_pairs[slot] =
			network_owner(worker->network, worker->first_lid + slot) == SENDER_HOST ? CROWD_HOSTS : 0;
	tile_load(worker->entries, worker->network, worker->routes, block);
}

static void first_hop(struct worker *worker)
{
	const struct network *network = worker->network;
	const uint32_t *exit = network->exit + worker->first_lid;
	uint64_t by_audience[SENDER_ANY + 1] = { 0 }, to_hosts = 0, *own = worker->now.lids;
	uint8_t audience[TILE];

	for (unsigned slot = 0; slot < TILE; slot++) {
		audience[slot] = (uint8_t)network_audience(network, worker->first_lid + slot);
		bitset_add(&by_audience[audience[slot]], slot);
		if (worker->host_pairs[slot])
			bitset_add(&to_hosts, slot);
		if (network_owner(network, worker->first_lid + slot) & audience[slot])
			bitset_add(&own[exit[slot] / network->width], slot);
	}
	for (uint32_t row = 0; row < network->rows; row++) {
		uint32_t crowd[TILE];
		uint64_t lids = 0;

		for (unsigned set = 1; set <= SENDER_ANY; set++)
			lids |= network->crowd[row][set] ? by_audience[set] : 0;
		worker->sent[row] = lids;
		uint64_t leaving = worker->walk ? lids : take_turns(worker, row, lids);

		/* What a switch sends to a host goes the way of the next switch's own packets, and adds no load. */
		if (worker->quick && !network->crowd[row][SENDER_HOST])
			lids &= leaving | ~to_hosts;
		if (!lids) {
			own[row] = 0;
			continue;
		}
		for (unsigned slot = 0; slot < TILE; slot++)
			crowd[slot] = network->crowd[row][audience[slot]];
		/* Nobody sends to itself. */
		for (; own[row]; own[row] &= own[row] - 1) {
			unsigned slot = (unsigned)__builtin_ctzll(own[row]);

			crowd[slot] -= worker->host_pairs[slot] ? CROWD_HOST : CROWD_SERVICE;
		}
		forward(worker, row, lids, crowd, 0);
	}
}

static void add_looping(struct looping *looping, struct looping found)
{
	if (found.lid && (!looping->lid || found.lid < looping->lid))
		*looping = found;
}

static void give_up(struct worker *worker, uint32_t row)
{
	bitset_each(slot, &worker->now.lids[row], TILE) {
		uint32_t crowd = worker->now.crowd[row][slot], pairs[LOSS_KINDS];
		unsigned lid = worker->first_lid + slot;
		bool from_hosts = crowd & CROWD_HOSTS && worker->network->exit[lid] != NONE;

		split_crowd(worker, slot, crowd, pairs);
		for (unsigned kind = 0; kind < LOSS_KINDS; kind++)
			worker->flow->lost[kind] += pairs[kind];
		add_looping(&worker->flow->looping[from_hosts ? LOOPING_FROM_HOSTS : LOOPING_OTHER],
			    (struct looping){ row, (uint16_t)lid });
	}
}

/* False once no packet is left. */
static bool later_hop(struct worker *worker, unsigned hops)
{
	struct wave now = worker->next;
	bool moving = false;

	worker->next = worker->now;
	worker->now = now;
	for (uint32_t row = 0; row < worker->network->rows; row++) {
		if (!now.lids[row])
			continue;
		if (!worker->walk)
			take_turns(worker, row, now.lids[row] & ~worker->sent[row]);
		worker->sent[row] |= now.lids[row];
		if (hops >= MIN(worker->network->rows, MAX_HOPS))
			give_up(worker, row);
		else
			forward(worker, row, now.lids[row], now.crowd[row], hops);
		for (; now.lids[row]; now.lids[row] &= now.lids[row] - 1)
			now.crowd[row][__builtin_ctzll(now.lids[row])] = 0;
		moving = true;
	}
	return moving;
}

static void walk_lanes(struct worker *worker)
{
	struct trail *trail = &worker->trail;

	if (worker->first_lid >= worker->routes->stride)
		return;
	for (unsigned slot = 0; slot < TILE; slot++) {
		trail->lid = worker->first_lid + slot;
		trail->entries[0] = &worker->entries[0][slot];
		walk_lid(worker->walk, trail,
			 bitset_has(&worker->tile_apart, slot) ? worker->flow->apart : worker->flow->turns);
	}
}

static void equip(struct worker *worker)
{
	const struct network *network = worker->network;
	const struct lanes *lanes = &worker->routes->lanes;
	struct arena *arena = worker->arena = arena_new();

	worker->flow = g_new0(struct flow, 1);
	worker->flow->turns = turns_new(network, lanes->vl_count);
	worker->flow->apart = worker->apart ? turns_new(network, lanes->vl_count) : NULL;
	worker->flow->load = g_new0(uint32_t, network->channels);
	worker->flow->losses = g_malloc0_n(network->rows, sizeof *worker->flow->losses);
	if (lanes->vl_count > 1) {
		worker->walk = walk_new(arena, network, worker->routes);
		worker->trail = walk_new_trail(arena, worker->walk, TILE);
	}
	worker->entries = arena_alloc(arena, network->rows, TILE);
	worker->sent = arena_array(arena, uint64_t, network->rows);
	for (unsigned i = 0; i < 2; i++)
		*(i ? &worker->now : &worker->next) = (struct wave){
			arena_array(arena, uint64_t, network->rows),
			arena_alloc(arena, network->rows, sizeof *worker->now.crowd),
		};
}

static void follow_tile(void *workers, size_t block, unsigned index)
{
	struct worker *worker = (struct worker *)workers + index;

	if (!worker->flow)
		equip(worker);
	load_tile(worker, (unsigned)block);
	first_hop(worker);
	for (unsigned hops = 1; later_hop(worker, hops);)
		hops++;
	if (worker->walk)
		walk_lanes(worker);
}

static void merge(struct flow *flow, const struct flow *more)
{
	const struct network *network = flow->turns->network;

	turns_merge(flow->turns, more->turns);
	if (flow->apart)
		turns_merge(flow->apart, more->apart);
	for (uint32_t channel = 0; channel < network->channels; channel++)
		flow->load[channel] += more->load[channel];
	for (unsigned kind = 0; kind < LOSS_KINDS; kind++) {
		flow->lost[kind] += more->lost[kind];
		for (uint32_t row = 0; row < network->rows; row++)
			add_loss(&flow->losses[row][kind], more->losses[row][kind].pairs, more->losses[row][kind].lid);
	}
	for (unsigned kind = 0; kind < LOOPING_KINDS; kind++)
		add_looping(&flow->looping[kind], more->looping[kind]);
	flow->delivered += more->delivered;
	flow->hops += more->hops;
	flow->max_hops = MAX(flow->max_hops, more->max_hops);
}

static bool every_switch_sends(const struct network *network)
{
	for (uint32_t row = 0; row < network->rows; row++)
		if (!network->crowd[row][SENDER_ANY])
			return false;
	return true;
}

struct flow *flow_run(const struct network *network, const struct routes *routes, enum flow_detail detail,
		      const uint64_t *apart)
{
	struct worker workers[PARALLEL_WORKERS];
	size_t blocks = network->rows ? MAX(network->lids->top, routes->top) / TILE + 1U : 0;
	bool quick = detail == FLOW_QUICK && every_switch_sends(network);

	for (unsigned i = 0; i < PARALLEL_WORKERS; i++)
		workers[i] = (struct worker){ .network = network, .routes = routes, .apart = apart, .quick = quick };
	equip(&workers[0]);
	parallel_each(blocks, (size_t)network->rows * routes->stride, follow_tile, workers);
	for (unsigned i = 0; i < PARALLEL_WORKERS; i++) {
		if (i && workers[i].flow) {
			merge(workers[0].flow, workers[i].flow);
			flow_free(workers[i].flow);
		}
		arena_free(workers[i].arena);
	}
	return workers[0].flow;
}

void flow_free(struct flow *flow)
{
	if (!flow)
		return;
	turns_free(flow->turns);
	turns_free(flow->apart);
	g_free(flow->load);
	g_free(flow->losses);
	g_free(flow);
}
