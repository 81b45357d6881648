/*
 * What routing for jobs gains and costs beside uniform routes, as means over seeds. With no argument it runs the cases
 * of docs/development/performance.md, and exits with 1 if one misses its target.
 *
 *   bench-jobs [FABRIC CUT_PERCENT FILL together|singly SEEDS]
 *
 * A fabric is LEAVESxSPINESxHOSTS for two levels, PODSxK for three, or a dump or snapshot.
 */
#include <stdio.h>

#include "policies/lids.h"
#include "policies/routing/routing.h"
#include "policies/verify/verify.h"
#include "schema/spec/load.h"
#include "tests/bench/fabrics.h"
#include "tests/support/clusters.h"
#include "tests/support/topologies.h"

enum { TIMINGS = 10 };

static const double MOST_LOAD = 1.05, LEAST_RANDOM = 0.98;

struct bench_case {
	const char *fabric;
	double cut_percent, fill;
	bool singly; /* the jobs start one by one, on uniform routes */
	unsigned seeds;
	double least_ring, most_time; /* targets, or 0 */
};

struct figures {
	struct job_figures jobs;
	double random, ms;
	unsigned starts, harmful_starts; /* those that slow a running job */
};

struct bench {
	struct scope scope;
	struct memory *memory;
	struct lid_map *lids;
	struct routing *routing;
	unsigned starts, harmful_starts;
};

static struct fabric *make_fabric(const struct bench_case *bench, GRand *rand)
{
	g_auto(GStrv) sizes = g_strsplit(bench->fabric, "x", 3);
	unsigned n[3] = { 0 };

	for (unsigned i = 0; sizes[i]; i++)
		n[i] = (unsigned)g_ascii_strtoull(sizes[i], NULL, 10);
	struct fabric *fabric = !n[0] || !n[1] ? bench_fabric(bench->fabric)
				: n[2]         ? topology_two_level(n[0], n[1], n[2])
					       : topology_three_level(n[0], n[1]);

	if (n[0] && n[1])
		cluster_name_servers(fabric);
	for (size_t left = bench_share_of_isls(fabric, bench->cut_percent); left; left--)
		fabric_unlink(fabric, topology_random_isl(fabric, rand));
	return fabric;
}

/* From the last routes, if there are any. Returns the time by the clock, that of finding the rings included. */
static double route(struct bench *bench, const struct jobs *jobs, bool for_rings)
{
	g_autoptr(arena_t) arena = arena_new();
	g_auto(findings_t) findings = { 0 };
	g_autoptr(GError) error = NULL;
	g_autoptr(routing_t) previous = bench->routing;
	g_autoptr(routes_t) installed =
		previous ? routes_share(previous->routes) : routes_new(bench->scope.fabric, bench->lids->top);
	gint64 began = g_get_monotonic_time();

	bench->routing = routing_compute(
		&(struct routing_request){ &bench->scope, bench->lids, installed, bench->memory, .max_sls = 1,
					   .max_vls = 1, .previous = previous,
					   .rings = for_rings ? rings_find(arena, &bench->scope, jobs, NULL) : NULL },
		&findings, &error);
	if (!bench->routing)
		g_error("%s", error->message);
	g_bytes_unref(bench->memory->routing);
	bench->memory->routing = g_bytes_ref(bench->routing->memory);
	return (double)(g_get_monotonic_time() - began) / 1e3;
}

static double route_cold(struct bench *bench, const struct jobs *jobs, bool for_rings)
{
	g_clear_pointer(&bench->routing, routing_free);
	g_clear_pointer(&bench->memory->routing, g_bytes_unref);
	return route(bench, jobs, for_rings);
}

/* Returns the mean time of a start. */
static double route_singly(struct bench *bench, const struct jobs *jobs)
{
	g_autoptr(jobs_t) running = NULL;
	g_autofree double *had = g_new0(double, jobs->list.count), *has = g_new0(double, jobs->list.count);
	double ms = 0;

	route_cold(bench, NULL, true);
	vec_each(job, &jobs->list) {
		g_autoptr(jobs_t) before = running;
		bool is_harmful = false;

		running = jobs_with(before, job);
		ms += route(bench, running, true);
		cluster_judge(bench->scope.fabric, bench->lids, bench->routing->routes, running, has);
		for (size_t i = 0; i < running->list.count; i++) {
			is_harmful |= has[i] < had[i];
			had[i] = has[i];
		}
		bench->starts++;
		bench->harmful_starts += is_harmful;
	}
	return ms / (double)jobs->list.count;
}

static struct figures measure(struct bench *bench, const struct jobs *jobs, double ms)
{
	const struct tables tables = { .lids = bench->lids, .routes = bench->routing->routes };
	g_auto(findings_t) findings = { 0 };
	struct verdict verdict;

	if (!verify_tables(&bench->scope, &tables, TABLES_INTENDED, &verdict, &findings))
		g_error("the routes are unsound");
	return (struct figures){ cluster_judge(bench->scope.fabric, bench->lids, tables.routes, jobs, NULL),
				 verify_bandwidth(&bench->scope, &tables, TABLES_INTENDED), ms, bench->starts,
				 bench->harmful_starts };
}

static void run_seed(const struct bench_case *bench_case, unsigned seed, struct figures *uniform,
		     struct figures *routed)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(fabric_t) fabric = make_fabric(bench_case, rand);
	g_autoptr(jobs_t) jobs = cluster_deal_jobs(fabric, rand, bench_case->fill);
	g_autoptr(spec_t) spec = spec_default();
	g_autoptr(memory_t) memory = memory_new();
	g_auto(findings_t) findings = { 0 };
	const struct scope scope = { spec, fabric, identity_resolve(arena, spec, fabric, memory, 20260101, &findings) };
	g_autoptr(lid_map_t) lids = lids_assign(&scope, memory, NULL);
	struct bench bench = { .scope = scope, .memory = memory, .lids = lids };

	if (!lids || !jobs)
		g_error("the fabric has too many ports, or too few servers");
	*uniform = measure(&bench, jobs, route_cold(&bench, NULL, false));
	*routed =
		measure(&bench, jobs, bench_case->singly ? route_singly(&bench, jobs) : route_cold(&bench, jobs, true));
	/* In turns, so that a slow spell of the machine falls on both. */
	for (unsigned i = 1; i < TIMINGS && !bench_case->singly; i++) {
		double uniform_ms = route_cold(&bench, NULL, false), routed_ms = route_cold(&bench, jobs, true);

		uniform->ms = MIN(uniform->ms, uniform_ms);
		routed->ms = MIN(routed->ms, routed_ms);
	}
	routing_free(bench.routing);
}

static void add_share(struct figures *sum, const struct figures *one, unsigned seeds)
{
	sum->jobs.ring += one->jobs.ring / seeds;
	sum->jobs.backward_ring += one->jobs.backward_ring / seeds;
	sum->jobs.tree += one->jobs.tree / seeds;
	sum->ms += one->ms / seeds;
	sum->starts += one->starts;
	sum->harmful_starts += one->harmful_starts;
}

static bool run_case(const struct bench_case *bench)
{
	struct figures uniform = { 0 }, routed = { 0 };
	double worst_ring = 1, worst_load = 0, worst_random = G_MAXDOUBLE;
	bool is_never_worse = true;

	for (unsigned seed = 1; seed <= bench->seeds; seed++) {
		struct figures before, after;

		run_seed(bench, seed, &before, &after);
		add_share(&uniform, &before, bench->seeds);
		add_share(&routed, &after, bench->seeds);
		is_never_worse &= after.jobs.ring >= before.jobs.ring;
		worst_ring = MIN(worst_ring, after.jobs.ring);
		worst_load = MAX(worst_load, (double)after.jobs.max_load / before.jobs.max_load);
		worst_random = MIN(worst_random, after.random / before.random);
	}
	bool holds = is_never_worse && (bench->singly ? routed.jobs.ring : worst_ring) >= bench->least_ring &&
		     worst_load <= MOST_LOAD && worst_random >= LEAST_RANDOM &&
		     (!bench->most_time || routed.ms <= bench->most_time * uniform.ms);

	printf("%-10.10s %3.0f%% %3.0f%% %-8s  %.2f %.2f %.2f  %.2f %.2f  %.2f %.2f  %5.3f  %5.3f  %6.1f %6.1f%s\n",
	       bench->fabric, bench->cut_percent, 100 * bench->fill, bench->singly ? "singly" : "together",
	       uniform.jobs.ring, routed.jobs.ring, worst_ring, uniform.jobs.backward_ring, routed.jobs.backward_ring,
	       uniform.jobs.tree, routed.jobs.tree, worst_load, worst_random, uniform.ms, routed.ms,
	       holds ? "" : "  MISSED");
	if (routed.starts)
		printf("%*s%u of %u starts slowed a running job\n", 31, "", routed.harmful_starts, routed.starts);
	return holds;
}

int main(int argc, char **argv)
{
	static const struct bench_case cases[] = {
		{ "32x32x32", 0, 1, false, 10, 0.95, 0 },   { "4x16", 0, 1, false, 10, 0.95, 0 },
		{ "32x32x32", 0, 0.75, true, 10, 0.85, 0 }, { "4x16", 0, 0.75, true, 10, 0, 0 },
		{ "32x32x32", 1, 1, false, 10, 0, 0 },      { "4x16", 1, 1, false, 10, 0, 0 },
		{ "32x16x32", 0, 1, false, 10, 0, 0 },      { "4x32", 0, 1, false, 3, 0.95, 3 },
	};
	bool holds = true;

	if (argc != 1 && argc != 6)
		g_error("give FABRIC CUT_PERCENT FILL together|singly SEEDS, or nothing");
	printf("%-10s %4s %4s %-8s  %-14s  %-9s  %-9s  %-5s  %-6s %s\n", "fabric", "cut", "fill", "jobs", "ring, least",
	       "backwards", "tree", "load", "random", "milliseconds");
	if (argc > 1)
		return !run_case(&(struct bench_case){ argv[1], g_ascii_strtod(argv[2], NULL),
						       g_ascii_strtod(argv[3], NULL), g_str_equal(argv[4], "singly"),
						       (unsigned)g_ascii_strtoull(argv[5], NULL, 10), 0, 0 });
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		holds &= run_case(&cases[i]);
	return !holds;
}
