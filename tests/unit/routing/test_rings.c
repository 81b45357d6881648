/* Routes for tenants and jobs, by a judge that follows the tables for itself. */
#include <zlib.h>

#include "policies/verify/ring_shares.h"
#include "tests/support/clusters.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"
#include "tests/unit/routing/rig.h"

#define FOR_JOBS "routing: {traffic: partitions}"

enum { MOST_JOBS = 64 };

static struct rig *cluster(struct fabric *fabric, const char *yaml)
{
	cluster_name_servers(fabric);
	return rig_new(fabric, yaml);
}

static struct jobs *deal(const struct rig *rig, unsigned seed, double fill)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(seed);

	return cluster_deal_jobs(rig->whole, rand, fill);
}

static struct job_figures judge(const struct rig *rig, const struct jobs *jobs, double *each)
{
	return cluster_judge(rig->seen, rig->lids, rig->routing->routes, jobs, each);
}

static double random_bandwidth(const struct rig *rig)
{
	return verify_bandwidth(&rig->scope, &(struct tables){ .lids = rig->lids, .routes = rig->routing->routes },
				TABLES_INTENDED);
}

/* Routes once, and leaves `installed` as it was before. */
static void start(struct rig *rig, const struct job *job)
{
	memory_set_jobs(rig->memory, jobs_with(rig->memory->jobs, job));
	rig_route(rig);
}

static void end(struct rig *rig, const char *name)
{
	memory_set_jobs(rig->memory, jobs_without(rig->memory->jobs, name));
	rig_settle(rig);
}

/* A tree with no oversubscription, on which small jobs have started one by one. */
static struct rig *busy_tree(unsigned seed, double fill, struct jobs **jobs)
{
	struct rig *rig = cluster(topology_two_level(20, 24, 24), FOR_JOBS);

	*jobs = deal(rig, seed, fill);
	rig_settle(rig);
	vec_each(job, &(*jobs)->list)
		start(rig, job);
	return rig;
}

/* Returns what the rings get. */
static double assert_gain_at_little_cost(struct fabric *fabric, unsigned seed, const char *more)
{
	g_autofree char *yaml = g_strconcat(FOR_JOBS "\n", more, NULL);
	g_autoptr(rig_t) rig = cluster(fabric, more);

	memory_set_jobs(rig->memory, deal(rig, seed, 1));
	rig_route(rig);
	struct job_figures uniform = judge(rig, rig->memory->jobs, NULL);
	double random = random_bandwidth(rig);

	rig_configure(rig, yaml);
	rig_settle(rig);
	struct job_figures routed = judge(rig, rig->memory->jobs, NULL);

	assert_true(routed.ring >= uniform.ring);
	assert_true(routed.max_load <= 1.05 * uniform.max_load);
	assert_true(random_bandwidth(rig) >= 0.98 * random);
	return routed.ring;
}

static void every_flow_gets_links_of_its_own_on_a_whole_tree(void **state)
{
	for (unsigned seed = 1; seed <= 2; seed++) {
		assert_true(assert_gain_at_little_cost(topology_two_level(20, 24, 24), seed, "") == 1);
		assert_true(assert_gain_at_little_cost(topology_two_level(18, 18, 18), seed, "") == 1);
		assert_true(assert_gain_at_little_cost(topology_three_level(3, 12), seed, "") == 1);
	}
	assert_true(assert_gain_at_little_cost(topology_two_level(12, 16, 16), 3, "subnet: {lmc: 1}") == 1);
}

static void other_trees_give_what_their_cables_allow(void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);

	assert_true(assert_gain_at_little_cost(topology_two_level(16, 12, 24), 1, "") >= 0.5);
	for (unsigned seed = 1; seed <= 4; seed++) {
		struct fabric *fabric = seed % 2 ? topology_two_level(20, 24, 24) : topology_three_level(3, 12);

		for (unsigned cut = 0; cut < 5; cut++)
			fabric_unlink(fabric, topology_random_isl(fabric, rand));
		assert_true(assert_gain_at_little_cost(fabric, seed, "") >= 0.7);
	}
}

static void each_host_keeps_its_own_way_down(void **state)
{
	g_autoptr(rig_t) rig = cluster(topology_two_level(18, 18, 18), FOR_JOBS);

	memory_set_jobs(rig->memory, deal(rig, 1, 1));
	rig_settle(rig);
	assert_true(judge(rig, rig->memory->jobs, NULL).ring == 1);
	/* A link has one trunk, and a few senders whose all-to-all traffic was moved. */
	assert_in_range(rig->verdict.busiest_link_load, 17 * 18, 17 * 18 + 3 * 18);
}

static void the_routes_do_not_depend_on_the_order_of_the_jobs(void **state)
{
	g_autoptr(rig_t) rig = cluster(topology_two_level(12, 16, 16), FOR_JOBS);
	g_autoptr(jobs_t) jobs = deal(rig, 5, 1);

	memory_set_jobs(rig->memory, jobs_ref(jobs));
	rig_settle(rig);
	g_autoptr(GBytes) tables = rig_tables(rig);

	memory_set_jobs(rig->memory, jobs_with(jobs, &jobs->list.items[0]));
	rig->rebalance = true;
	rig_settle(rig);
	rig_assert_tables(rig, tables);
}

static void assert_moves_only(const struct rig *rig, const struct job *job)
{
	for (uint32_t row = 0; row < rig->installed->switch_count; row++)
		table_each_difference(lid, routes_table(rig->installed, row), routes_table(rig->routing->routes, row),
				      rig->installed->stride) {
			bool is_its = false;

			vec_each(guid, &job->port_guids)
				is_its |= fabric_port(rig->seen, rig->lids->owner[lid])->guid == *guid;
			assert_true(is_its);
		}
}

static void a_job_that_starts_moves_only_its_own_lids_and_slows_no_other(void **state)
{
	size_t changed = 0;

	for (unsigned seed = 1; seed <= 4; seed++) {
		g_autoptr(rig_t) rig = cluster(topology_two_level(20, 24, 24), FOR_JOBS);
		g_autoptr(jobs_t) jobs = deal(rig, seed, 0.6);
		double before[MOST_JOBS] = { 0 }, after[MOST_JOBS];

		rig_settle(rig);
		vec_each(job, &jobs->list) {
			start(rig, job);
			assert_moves_only(rig, job);
			changed += rig->changed;
			judge(rig, rig->memory->jobs, after);
			for (const struct job *running = jobs->list.items; running < job; running++)
				assert_true(after[running - jobs->list.items] >= before[running - jobs->list.items]);
			memcpy(before, after, sizeof before);
		}
		rig_settle(rig);
		assert_int_equal(rig->blocks, 0);
	}
	assert_true(changed > 0);
}

static void jobs_that_have_ended_leave_nothing_behind(void **state)
{
	g_autoptr(rig_t) idle = cluster(topology_two_level(20, 24, 24), "");
	g_autoptr(jobs_t) jobs = NULL;
	g_autoptr(rig_t) rig = busy_tree(2, 0.9, &jobs);

	rig_settle(idle);
	g_autoptr(GBytes) uniform = rig_tables(idle), busy = rig_tables(rig);

	assert_false(g_bytes_equal(uniform, busy));
	vec_each(job, &jobs->list)
		end(rig, job->name);
	rig_assert_tables(rig, uniform);
}

/* The first seed at which a full tree leaves the last job no links of its own. */
static struct rig *crowded_tree(struct jobs **jobs)
{
	for (unsigned seed = 1; seed < 20; seed++) {
		struct rig *rig = busy_tree(seed, 1, jobs);

		if (judge(rig, *jobs, NULL).ring < 0.9)
			return rig;
		rig_free(rig);
		jobs_unref(*jobs);
	}
	fail();
	return NULL;
}

static void a_rebalance_or_a_job_that_may_move_others_reaches_the_best(void **state)
{
	g_autoptr(jobs_t) jobs = NULL;
	g_autoptr(rig_t) rig = crowded_tree(&jobs);

	vec_each(job, &jobs->list)
		end(rig, job->name);
	vec_each(job, &jobs->list) {
		struct job pushy = *job;

		pushy.moves_others = true;
		start(rig, &pushy);
		assert_true(judge(rig, rig->memory->jobs, NULL).ring == 1);
	}
	vec_each(job, &jobs->list)
		end(rig, job->name);
	vec_each(job, &jobs->list)
		start(rig, job);
	assert_true(judge(rig, jobs, NULL).ring < 0.9);
	rig->rebalance = true;
	rig_settle(rig);
	assert_true(judge(rig, jobs, NULL).ring == 1);
}

static void a_failure_is_repaired_with_the_rings_in_mind_and_heals(void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(3);
	g_autoptr(rig_t) rig = cluster(topology_two_level(16, 24, 16), FOR_JOBS);
	unsigned hits = 0;

	memory_set_jobs(rig->memory, deal(rig, 1, 1));
	rig_settle(rig);
	/* There are cables to spare, so no flow need share one. */
	for (unsigned round = 0; round < 12; round++) {
		uint32_t port = rig_pick_cable(rig, rand, true), peer = rig_cut(rig, port);

		rig_settle(rig);
		assert_true(judge(rig, rig->memory->jobs, NULL).ring == 1);
		assert_true(rig->changed <= 3 * rig->dead + 8);
		hits += rig->dead > 0;
		fabric_link(rig->whole, port, peer);
		rig_settle(rig);
		assert_true(judge(rig, rig->memory->jobs, NULL).ring == 1);
	}
	assert_true(hits > 6);
}

static void a_ring_that_a_failure_slowed_recovers_with_the_cable(void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(5);
	g_autoptr(rig_t) rig = cluster(topology_two_level(16, 16, 16), FOR_JOBS);
	unsigned slowed = 0;

	memory_set_jobs(rig->memory, deal(rig, 2, 1));
	rig_settle(rig);
	for (unsigned round = 0; round < 10; round++) {
		uint32_t port = rig_pick_cable(rig, rand, true), peer = rig_cut(rig, port);

		rig_settle(rig);
		slowed += judge(rig, rig->memory->jobs, NULL).ring < 1;
		fabric_link(rig->whole, port, peer);
		rig_settle(rig);
		assert_true(judge(rig, rig->memory->jobs, NULL).ring == 1);
	}
	assert_true(slowed > 0);
}

static void a_restart_or_a_lost_memory_moves_nothing(void **state)
{
	g_autoptr(jobs_t) jobs = NULL;
	g_autoptr(rig_t) rig = busy_tree(1, 0.6, &jobs);

	assert_true(judge(rig, jobs, NULL).ring == 1);
	g_clear_pointer(&rig->routing, routing_free);
	rig_settle(rig);
	assert_int_equal(rig->blocks, 0);
	rig_forget(rig);
	rig_settle(rig);
	assert_int_equal(rig->blocks, 0);
}

/* No ring can have links of its own here, so there is always one that tries for more. */
static void running_flows_move_only_if_a_ring_gains(void **state)
{
	for (unsigned seed = 1; seed <= 3; seed++) {
		g_autoptr(rig_t) rig = cluster(topology_two_level(16, 12, 24), FOR_JOBS);
		g_autoptr(jobs_t) jobs = deal(rig, seed, 1);
		const struct job *last = vec_last(&jobs->list);
		g_autoptr(jobs_t) others = jobs_without(jobs, last->name);

		memory_set_jobs(rig->memory, jobs_ref(jobs));
		rig_settle(rig);
		double before = judge(rig, others, NULL).ring;

		memory_set_jobs(rig->memory, jobs_ref(others));
		rig_route(rig);
		if (judge(rig, others, NULL).ring == before)
			assert_moves_only(rig, last);
		rig_forget(rig);
		rig_settle(rig);
		assert_int_equal(rig->blocks, 0);
	}
}

/* Keeps the memory, but writes only every other table. */
static void route_halfway(struct rig *rig)
{
	rig_observe(rig);
	assert_true(rig_compute(rig, NULL));
	rig_install(rig);
	assert_true(rig->blocks > 1);
	for (uint32_t row = 0; row < rig->installed->switch_count; row += 2)
		memcpy(fabric_node(rig->whole, fabric_find_node(rig->whole, rig->installed->guids[row]))->lft,
		       routes_table(rig->installed, row), rig->installed->stride);
}

static void writes_that_are_cut_short_are_finished(void **state)
{
	g_autoptr(rig_t) rig = cluster(topology_two_level(20, 24, 24), FOR_JOBS);
	g_autoptr(jobs_t) jobs = deal(rig, 1, 0.6);

	rig_settle(rig);
	g_autoptr(GBytes) idle = rig_tables(rig);

	memory_set_jobs(rig->memory, jobs_ref(jobs));
	route_halfway(rig);
	rig_settle(rig);
	assert_true(judge(rig, jobs, NULL).ring == 1);
	memory_set_jobs(rig->memory, NULL);
	route_halfway(rig);
	rig_settle(rig);
	rig_assert_tables(rig, idle);
}

static void uniform_traffic_gets_its_routes_back(void **state)
{
	g_autoptr(rig_t) rig = cluster(topology_three_level(3, 12), "");

	memory_set_jobs(rig->memory, deal(rig, 1, 1));
	rig_settle(rig);
	g_autoptr(GBytes) uniform = rig_tables(rig);

	rig_configure(rig, FOR_JOBS);
	rig_settle(rig);
	assert_true(rig->changed > 0);
	rig_configure(rig, "");
	rig_settle(rig);
	rig_assert_tables(rig, uniform);
}

/* The verifier passes every result, and each is the same without what the last one handed on. */
static void any_order_of_events_gives_sound_and_settled_tables(void **state)
{
	for (unsigned seed = 1; seed <= 6; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		struct fabric *fabric = seed % 3 == 0   ? topology_random(rand, 16, 4, 8)
					: seed % 3 == 1 ? topology_two_level(10, 8, 12)
							: topology_three_level(3, 6);
		g_autoptr(rig_t) rig = cluster(fabric, "routing: {engine: up-down, traffic: partitions}");
		uint32_t port = NONE, peer = NONE;

		for (unsigned event = 0; event < 40; event++) {
			g_autoptr(jobs_t) dealt = deal(rig, g_rand_int(rand), 0.4);
			g_autofree char *name = g_strdup_printf("job%d", g_rand_int_range(rand, 0, 5));
			int kind = g_rand_int_range(rand, 0, 6);

			if (kind < 2 && dealt) {
				g_strlcpy(dealt->list.items[0].name, name, JOB_NAME_SIZE);
				dealt->list.items[0].moves_others = kind;
				memory_set_jobs(rig->memory, jobs_with(rig->memory->jobs, dealt->list.items));
			} else if (kind == 2) {
				memory_set_jobs(rig->memory, jobs_without(rig->memory->jobs, name));
			} else if (kind == 3 && port != NONE) {
				fabric_link(rig->whole, port, peer);
				port = NONE;
			} else if (kind < 5) {
				port = rig_pick_cable(rig, rand, g_rand_boolean(rand));
				peer = rig_cut(rig, port);
			} else {
				rig_forget(rig);
			}
			rig_settle(rig);
		}
	}
}

static void a_forged_memory_still_gives_sound_tables(void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(4);
	g_autoptr(rig_t) rig = cluster(topology_two_level(6, 16, 16), FOR_JOBS);

	rig_settle(rig);
	memory_set_jobs(rig->memory, deal(rig, 2, 1));
	rig_route(rig);
	assert_true(rig->changed > 0);
	g_autoptr(GBytes) good = g_bytes_ref(rig->memory->routing);
	size_t size = g_bytes_get_size(good);

	for (size_t at = 5; at < size / 2; at += 2) {
		uint8_t *bytes = g_memdup2(g_bytes_get_data(good, NULL), size);

		bytes[at] = (uint8_t)g_rand_int(rand);
		uint32_t checksum = GUINT32_TO_LE((uint32_t)crc32_z(0, bytes + 5, size - 5));

		memcpy(bytes + 1, &checksum, sizeof checksum);
		rig_forget(rig);
		rig->memory->routing = g_bytes_new_take(bytes, size);
		assert_true(rig_compute(rig, NULL));
	}
}

static void an_engine_that_cannot_serve_rings_says_so(void **state)
{
	g_autoptr(rig_t) rig = cluster(topology_torus(3, 3, 1, 8), FOR_JOBS);

	rig_route(rig);
	assert_false(rig_reported(rig, "no notice"));
	memory_set_jobs(rig->memory, deal(rig, 1, 1));
	rig_route(rig);
	assert_true(rig_reported(rig, "take no notice of tenants and jobs"));
	assert_int_equal(rig->blocks, 0);
}

static void the_plans_figures_are_the_judges(void **state)
{
	g_autoptr(rig_t) rig = cluster(topology_two_level(16, 12, 24), "");
	g_autoptr(jobs_t) jobs = deal(rig, 1, 1);
	double each[MOST_JOBS];
	size_t sharers = 0;

	rig_route(rig);
	judge(rig, jobs, each);
	const struct rings *rings = rings_find(rig->arena, &rig->scope, jobs, NULL);
	const struct ring_share *shares = ring_shares_measure(
		rig->arena, &rig->scope, &(struct tables){ .lids = rig->lids, .routes = rig->routing->routes },
		TABLES_INTENDED, rings);

	assert_int_equal(rings->list.count, jobs->list.count);
	for (uint32_t i = 0; i < rings->list.count; i++) {
		assert_float_equal(shares[i].bandwidth,
				   each[jobs_find(jobs, rings->list.items[i].name) - jobs->list.items], 1e-6);
		vec_each(other, &shares[i].sharers)
			assert_int_not_equal(*other, i);
		sharers += shares[i].sharers.count;
	}
	assert_true(sharers > 0 && sharers % 2 == 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_flow_gets_links_of_its_own_on_a_whole_tree),
		cmocka_unit_test(other_trees_give_what_their_cables_allow),
		cmocka_unit_test(each_host_keeps_its_own_way_down),
		cmocka_unit_test(the_routes_do_not_depend_on_the_order_of_the_jobs),
		cmocka_unit_test(a_job_that_starts_moves_only_its_own_lids_and_slows_no_other),
		cmocka_unit_test(jobs_that_have_ended_leave_nothing_behind),
		cmocka_unit_test(a_rebalance_or_a_job_that_may_move_others_reaches_the_best),
		cmocka_unit_test(a_failure_is_repaired_with_the_rings_in_mind_and_heals),
		cmocka_unit_test(a_ring_that_a_failure_slowed_recovers_with_the_cable),
		cmocka_unit_test(a_restart_or_a_lost_memory_moves_nothing),
		cmocka_unit_test(running_flows_move_only_if_a_ring_gains),
		cmocka_unit_test(writes_that_are_cut_short_are_finished),
		cmocka_unit_test(uniform_traffic_gets_its_routes_back),
		cmocka_unit_test(any_order_of_events_gives_sound_and_settled_tables),
		cmocka_unit_test(a_forged_memory_still_gives_sound_tables),
		cmocka_unit_test(an_engine_that_cannot_serve_rings_says_so),
		cmocka_unit_test(the_plans_figures_are_the_judges),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
