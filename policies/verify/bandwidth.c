/* Effective bandwidth: hosts are paired at random, and each flow gets its share of the busiest link on its path. */
#include "policies/verify/network.h"

enum {
	SEED = 1,
	MAX_PATH = 255,
	/* Enough flows to hold the error of the mean to about 0.1%. */
	FLOWS_WANTED = 200000,
	MIN_ROUNDS = 4,
	MAX_ROUNDS = 1000,
};

struct pairing {
	const struct network *network;
	VEC(uint16_t) hosts; /* their base LIDs, in order of place */
	uint16_t *targets;
	uint32_t *flows;     /* by channel */
	VEC(uint32_t) paths; /* the channels of each flow that arrives, then NONE */
};

static void add_path(struct pairing *pairing, unsigned from, unsigned to)
{
	const struct network *network = pairing->network;
	size_t start = pairing->paths.count;
	uint32_t row = network->exit[from] / network->width;

	for (unsigned hops = 0; row != NO_ROW && hops < MAX_PATH && to < network->routes->stride; hops++) {
		uint32_t channel = network_channel(network, row, routes_table(network->routes, row)[to]);

		if (channel == network->exit[to]) {
			vec_push(&pairing->paths, NONE);
			return;
		}
		vec_push(&pairing->paths, channel);
		row = network->next[channel];
	}
	pairing->paths.count = start;
}

/* The sum of the shares of all hosts, in one new pairing. */
static double play_round(struct pairing *pairing, GRand *rand)
{
	uint32_t busiest = 1;
	double sum = 0;

	for (size_t i = pairing->hosts.count - 1; i > 0; i--) {
		int other = g_rand_int_range(rand, 0, (int)i + 1);
		uint16_t target = pairing->targets[other];

		pairing->targets[other] = pairing->targets[i];
		pairing->targets[i] = target;
	}
	pairing->paths.count = 0;
	for (size_t i = 0; i < pairing->hosts.count; i++)
		add_path(pairing, pairing->hosts.items[i], pairing->targets[i]);
	memset(pairing->flows, 0, pairing->network->channels * sizeof *pairing->flows);
	vec_each(channel, &pairing->paths)
		if (*channel != NONE)
			pairing->flows[*channel]++;
	vec_each(channel, &pairing->paths) {
		if (*channel != NONE) {
			busiest = MAX(busiest, pairing->flows[*channel]);
			continue;
		}
		sum += 1.0 / busiest;
		busiest = 1;
	}
	return sum;
}

double verify_bandwidth(const struct scope *scope, const struct tables *tables, enum tables_origin origin)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GRand) rand = g_rand_new_with_seed(SEED);
	const struct network *network = network_new(arena, scope, tables, (enum network_view)origin);
	struct pairing pairing = { .network = network, .flows = arena_array(arena, uint32_t, network->channels) };
	double sum = 0;

	for (uint32_t channel = 0; channel < network->channels; channel++)
		if (network->sender[channel] == SENDER_HOST)
			vec_push(&pairing.hosts,
				 tables->lids->base[fabric_port(scope->fabric, network_port(network, channel))->peer]);
	size_t hosts = pairing.hosts.count;

	/* Two hosts back to back have the cable to themselves. */
	if (!hosts)
		return network->rows ? 0 : 1;
	size_t rounds = CLAMP(FLOWS_WANTED / hosts, MIN_ROUNDS, MAX_ROUNDS);

	pairing.targets = arena_copy(arena, pairing.hosts.items, hosts * sizeof *pairing.targets);
	for (size_t round = 0; round < rounds; round++)
		sum += play_round(&pairing, rand);
	vec_free(&pairing.hosts);
	vec_free(&pairing.paths);
	return sum / (double)(rounds * hosts);
}
