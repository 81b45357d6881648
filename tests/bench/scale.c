/*
 * The pipeline at scale, on the built-in simulator: what each step costs, in all and for each table entry.
 *
 *   bench-scale [--cut PERCENT] FABRIC...     a fabric is a number of pods of 1,024 hosts, or a dump or snapshot
 */
#include <stdio.h>
#include <sys/resource.h>

#include "tests/bench/fabrics.h"
#include "tests/support/lab.h"
#include "tests/support/topologies.h"

struct clock {
	gint64 last;
	double entries;
};

static void lap(struct clock *clock, const char *step, size_t sets)
{
	gint64 now = g_get_monotonic_time();

	printf("  %-28s %9.1f ms %7.2f ns/entry", step, (double)(now - clock->last) / 1e3,
	       (double)(now - clock->last) * 1e3 / clock->entries);
	if (sets)
		printf(" %9zu Sets", sets);
	putchar('\n');
	clock->last = g_get_monotonic_time();
}

static double count_entries(const struct fabric *fabric)
{
	double switches = 0;
	double lids = 0;

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		lids += port_is_endport(fabric, p);
		switches += port_is_endport(fabric, p) && port_on_switch(fabric, p);
	}
	printf("%.0f switches, %.0f LIDs\n", switches, lids);
	return switches * lids;
}

/* As the daemon does it: read what is stale, plan, apply. */
static void reconcile(struct lab *lab, struct clock *clock, const char *event)
{
	g_autofree char *reading = g_strconcat(event, ": read", NULL);
	g_autofree char *planning = g_strconcat(event, ": route, verify", NULL);
	g_autofree char *writing = g_strconcat(event, ": write", NULL);
	g_autoptr(GError) error = NULL;

	clock->last = g_get_monotonic_time();
	lab_update(lab);
	lap(clock, reading, 0);
	g_autoptr(plan_t) plan = lab_try_plan(lab, &error);

	lap(clock, planning, 0);
	if (!plan || !lab_try_apply(lab, plan, &error))
		g_error("%s", error->message);
	lap(clock, writing, plan->sets.count);
}

static void take_traps_from(struct lab *lab, uint32_t port, uint32_t peer)
{
	smp_pause(lab->smp, 1000);
	discover_forget_ports(lab->seen, fabric_find_node(lab->seen, port_node(lab->devices, port)->guid));
	discover_forget_ports(lab->seen, fabric_find_node(lab->seen, port_node(lab->devices, peer)->guid));
}

static void measure(const char *name, double cut_percent)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	g_autoptr(lab_t) lab = lab_new(bench_fabric(name));
	struct rusage usage;

	for (size_t left = bench_share_of_isls(lab->devices, cut_percent); left; left--)
		sim_unplug(lab->sim, topology_random_isl(lab->devices, rand));
	struct clock clock = { .entries = count_entries(lab->devices) };
	uint32_t port = topology_random_isl(lab->devices, rand);
	uint32_t peer = fabric_port(lab->devices, port)->peer;

	reconcile(lab, &clock, "cold");
	reconcile(lab, &clock, "no change");
	sim_unplug(lab->sim, port);
	take_traps_from(lab, port, peer);
	reconcile(lab, &clock, "link down");
	sim_plug(lab->sim, port, peer);
	take_traps_from(lab, port, peer);
	reconcile(lab, &clock, "link up");
	getrusage(RUSAGE_SELF, &usage);
	printf("  %-28s %9ld MB %7.2f B/entry\n", "peak so far, with simulator", usage.ru_maxrss / 1024,
	       (double)usage.ru_maxrss * 1024 / clock.entries);
}

int main(int argc, char **argv)
{
	bool cuts = argc > 2 && g_str_equal(argv[1], "--cut");

	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int i = cuts ? 3 : 1; i < argc; i++)
		measure(argv[i], cuts ? g_ascii_strtod(argv[2], NULL) : 0);
	return argc < 2;
}
