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

/* A flow, by its sender's index, on a channel between switches. */
struct step {
	uint32_t sender, channel;
};

struct pairing {
	const struct network *network;
	VEC(uint16_t) hosts; /* their base LIDs, in order of place */
	uint16_t *targets;
	uint32_t *flows;        /* by channel */
	uint32_t *busiest;      /* by sender: the most flows on a link of its path; 0 unless it arrives */
	VEC(struct step) steps; /* hop by hop */
};

static void advance(struct pairing *pairing, uint32_t sender, uint32_t row)
{
	const struct network *network = pairing->network;
	unsigned to = pairing->targets[sender];

	if (row == NO_ROW || to >= network->routes->stride)
		return;
	uint32_t channel = network_channel(network, row, routes_table(network->routes, row)[to]);

	if (channel == network->exit[to])
		pairing->busiest[sender] = 1;
	else
		pairing->steps.items[pairing->steps.count++] = (struct step){ sender, channel };
}

/* All flows take one hop before any takes the next, so that the processor can overlap their cache misses. */
static void follow_flows(struct pairing *pairing)
{
	const struct network *network = pairing->network;
	size_t senders = pairing->hosts.count, done = 0;

	pairing->steps.count = 0;
	vec_reserve(&pairing->steps, senders);
	memset(pairing->busiest, 0, senders * sizeof *pairing->busiest);
	for (uint32_t sender = 0; sender < senders; sender++)
		advance(pairing, sender, network->exit[pairing->hosts.items[sender]] / network->width);
	for (unsigned hops = 1; done < pairing->steps.count && hops < MAX_PATH; hops++) {
		size_t end = pairing->steps.count;

		vec_reserve(&pairing->steps, end + senders);
		for (; done < end; done++)
			advance(pairing, pairing->steps.items[done].sender,
				network->next[pairing->steps.items[done].channel]);
	}
}

/* The sum of the shares of all hosts, in one new pairing. */
static double play_round(struct pairing *pairing, GRand *rand)
{
	uint32_t *busiest = pairing->busiest, *flows = pairing->flows;
	double sum = 0;

	for (size_t i = pairing->hosts.count - 1; i > 0; i--) {
		int other = g_rand_int_range(rand, 0, (int)i + 1);
		uint16_t target = pairing->targets[other];

		pairing->targets[other] = pairing->targets[i];
		pairing->targets[i] = target;
	}
	follow_flows(pairing);
	memset(flows, 0, pairing->network->channels * sizeof *flows);
	vec_each(step, &pairing->steps)
		flows[step->channel] += busiest[step->sender];
	vec_each(step, &pairing->steps)
		if (busiest[step->sender])
			busiest[step->sender] = MAX(busiest[step->sender], flows[step->channel]);
	for (size_t sender = 0; sender < pairing->hosts.count; sender++)
		if (busiest[sender])
			sum += 1.0 / busiest[sender];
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
	pairing.busiest = arena_array(arena, uint32_t, hosts);
	for (size_t round = 0; round < rounds; round++)
		sum += play_round(&pairing, rand);
	vec_free(&pairing.hosts);
	vec_free(&pairing.steps);
	return sum / (double)(rounds * hosts);
}
