/*
 * Routing, verification and the ordering of writes alone, through the events that a daemon sees. Times are those of
 * the processor, summed over threads, but `elapsed` is by the clock.
 *
 *   bench-routes FABRIC [CUT_PERCENT [ROUNDS]]     a fabric is a number of pods of 1,024 hosts, or a dump or snapshot
 */
#include <stdio.h>
#include <sys/resource.h>

#include "policies/lids.h"
#include "policies/routing/routing.h"
#include "policies/verify/transition.h"
#include "schema/spec/load.h"
#include "tests/bench/fabrics.h"
#include "tests/support/topologies.h"

struct bench {
	struct fabric *fabric;
	struct scope scope;
	struct memory *memory;
	struct lid_map *lids;
	struct routing *routing;
	struct proof *proof;
};

static double processor_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void lap(double *last)
{
	printf(" %9.1f", processor_ms() - *last);
	*last = processor_ms();
}

static void install(struct fabric *fabric, const struct routes *routes, const struct transition *way)
{
	for (uint32_t row = 0; row < routes->switch_count; row++)
		field_set(fabric_node(fabric, routes->switches[row])->switch_info, SI_LINEAR_TOP, routes->top);
	for (const struct lft_write *write = way->writes; write < way->writes + way->count; write++) {
		struct node *node = fabric_node(fabric, routes->switches[write->row]);

		node_reserve_lft(node, routes->stride);
		memcpy(node->lft + write->block * LFT_BLOCK_SIZE, write->entries, LFT_BLOCK_SIZE);
	}
	routes_lend_tables(routes, fabric);
	vec_each(port, &fabric->ports)
		if (port->peer != NONE)
			field_set(port->info, PI_STATE, PORT_ACTIVE);
}

static void handle(struct bench *bench, const char *event)
{
	g_autoptr(arena_t) arena = arena_new();
	g_auto(findings_t) findings = { 0 };
	g_autoptr(GError) error = NULL;
	g_autoptr(routing_t) previous = bench->routing;
	g_autoptr(proof_t) earlier = bench->proof;
	gint64 began = g_get_monotonic_time();
	double last = processor_ms();

	printf("%-10s", event);
	g_autoptr(routes_t) installed =
		routes_installed_like(bench->fabric, bench->lids->top, previous ? previous->routes : NULL);
	g_autoptr(wiring_t) wiring = wiring_read(bench->fabric, installed);

	lap(&last);
	bench->routing = routing_compute(&(struct routing_request){ &bench->scope, bench->lids, installed,
								    bench->memory, .max_sls = 1, .max_vls = 1,
								    .previous = previous, .wiring = wiring },
					 &findings, &error);
	if (!bench->routing)
		g_error("%s", error->message);
	lap(&last);
	const struct tables from = { .lids = bench->lids, .routes = installed };
	const struct tables to = { .lids = bench->lids, .routes = bench->routing->routes, .wiring = wiring };
	struct verdict verdict;

	bench->proof = proof_make(&bench->scope, &to, earlier);
	if (!bench->proof && !verify_tables(&bench->scope, &to, TABLES_INTENDED, &verdict, &findings))
		g_error("the routes are unsound");
	lap(&last);
	struct transition way = transition_plan(arena, &bench->scope, &from, &to, bench->proof);

	lap(&last);
	printf(" %9.1f %9zu %6u %08x\n", (double)(g_get_monotonic_time() - began) / 1e3, way.count, way.phases,
	       g_bytes_hash(bench->routing->memory));
	install(bench->fabric, to.routes, &way);
	g_bytes_unref(bench->memory->routing);
	bench->memory->routing = g_bytes_ref(bench->routing->memory);
}

static void fail_and_mend(struct bench *bench, uint32_t port)
{
	uint32_t peer = fabric_port(bench->fabric, port)->peer;

	fabric_unlink(bench->fabric, port);
	handle(bench, "link down");
	fabric_link(bench->fabric, port, peer);
	field_set(fabric_port(bench->fabric, port)->info, PI_STATE, PORT_INIT);
	handle(bench, "link up");
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 1;
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(fabric_t) fabric = bench_fabric(argv[1]);
	g_autoptr(spec_t) spec = spec_default();
	g_autoptr(memory_t) memory = memory_new();
	g_auto(findings_t) findings = { 0 };
	struct rusage usage;

	for (size_t left = bench_share_of_isls(fabric, argc > 2 ? g_ascii_strtod(argv[2], NULL) : 0); left; left--)
		fabric_unlink(fabric, topology_random_isl(fabric, rand));
	vec_each(port, &fabric->ports)
		field_set(port->info, PI_STATE, PORT_INIT);
	const struct scope scope = { spec, fabric, identity_resolve(arena, spec, fabric, memory, 20260101, &findings) };
	g_autoptr(lid_map_t) lids = lids_assign(&scope, memory, NULL);
	struct bench bench = { .fabric = fabric, .scope = scope, .memory = memory, .lids = lids };

	if (!lids)
		g_error("the fabric has too many ports");
	printf("%-10s %9s %9s %9s %9s %9s %9s %6s %s\n", "ms", "read", "route", "verify", "order", "elapsed", "blocks",
	       "phases", "digest");
	handle(&bench, "cold");
	handle(&bench, "no change");
	for (gint64 rounds = argc > 3 ? g_ascii_strtoll(argv[3], NULL, 10) : 4; rounds > 0; rounds--)
		fail_and_mend(&bench, topology_random_isl(fabric, rand));
	getrusage(RUSAGE_SELF, &usage);
	printf("%u switches, %u LIDs, peak %ld MB\n", bench.routing->routes->switch_count, lids->top,
	       usage.ru_maxrss / 1024);
	routing_free(bench.routing);
	proof_free(bench.proof);
	return 0;
}
