/* Who talks to whom: servers, the order of ranks, and the rings of jobs and partitions. */
#include "schema/spec/arguments.h"
#include "schema/state/jobs.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"
#include "tests/unit/routing/rig.h"

/* Hosts with these names on one switch. */
static struct rig *site(const char *names, const char *yaml)
{
	struct fabric *fabric = fabric_new();
	uint32_t leaf = topology_add_switch(fabric, "leaf", 36);
	g_auto(GStrv) each = g_strsplit(names, ",", -1);

	for (char **name = each; *name; name++)
		topology_cable(fabric, leaf, topology_add_host(fabric, *name));
	topology_finish(fabric);
	struct rig *rig = rig_new(fabric, yaml);

	rig_observe(rig);
	return rig;
}

static const char *name_of(const struct rig *rig, uint32_t port)
{
	return port_name(rig->arena, &rig->scope, port);
}

static bool select_words(const struct rig *rig, const char *words, port_list *ports, GError **error)
{
	g_auto(GStrv) each = g_strsplit(words, ";", -1);
	g_autoptr(GPtrArray) missing = g_ptr_array_new();
	struct selectors selectors;

	return arguments_read_selectors(rig->arena, rig->spec, (const char *const *)each, &selectors, error) &&
	       servers_select(&rig->scope, &selectors, ports, missing, error) &&
	       (!missing->len || error_set(error, "`%s` selects no host", (char *)missing->pdata[0]));
}

static void assert_selects(const struct rig *rig, const char *words, const char *expected)
{
	g_autoptr(GString) names = g_string_new(NULL);
	g_autoptr(GError) error = NULL;
	port_list ports = { 0 };

	if (select_words(rig, words, &ports, &error))
		vec_each(port, &ports)
			g_string_append_printf(names, "%s%s", names->len ? "," : "", name_of(rig, *port));
	vec_free(&ports);
	if (error)
		assert_contains(error->message, expected);
	else
		assert_string_equal(names->str, expected);
}

static void start(struct rig *rig, const char *name, const char *words)
{
	struct job job = { 0 };
	port_list ports = { 0 };

	assert_true(select_words(rig, words, &ports, NULL));
	g_strlcpy(job.name, name, sizeof job.name);
	vec_each(port, &ports)
		vec_push(&job.port_guids, fabric_port(rig->seen, *port)->guid);
	memory_set_jobs(rig->memory, jobs_with(rig->memory->jobs, &job));
	vec_free(&job.port_guids);
	vec_free(&ports);
}

/* "from>to" for each flow, with "-" for an idle one. */
static void assert_flows(const struct rig *rig, const char *name, const char *expected)
{
	const struct rings *rings = rings_find(rig->arena, &rig->scope, rig->memory->jobs, NULL);
	g_autoptr(GString) text = g_string_new(NULL);

	vec_each(ring, &rings->list)
		if (g_str_equal(ring->name, name))
			vec_each(flow, &ring->flows)
				g_string_append_printf(text, "%s%s%c%s", text->len ? "," : "", name_of(rig, flow->from),
						       flow->is_idle ? '-' : '>', name_of(rig, flow->to));
	assert_string_equal(text->str, expected);
}

static void names_keep_the_order_given_and_patterns_go_by_name(void **state)
{
	g_autoptr(rig_t) rig = site("n10 b,n10 a,n9 a,n9 b,n2 a", "");

	assert_selects(rig, "n[10,9]", "n10 a,n10 b,n9 a,n9 b");
	assert_selects(rig, "n9 b;n2;n9", "n9 b,n2 a,n9 a");
	assert_selects(rig, "/ a$/", "n2 a,n9 a,n10 a");
	assert_selects(rig, "n[2-3]", "`n3` selects no host");
	assert_selects(rig, "leaf", "`leaf` selects no host");
}

static void each_adapter_sends_to_the_same_one_of_the_next_server(void **state)
{
	g_autoptr(rig_t) rig = site("a 0,a 1,b 0,b 1,c 0,c 1", "");

	start(rig, "job", "c;a;b");
	assert_flows(rig, "job", "c 0>a 0,a 0>b 0,b 0>c 0,c 1>a 1,a 1>b 1,b 1>c 1");
}

static void an_adapter_that_is_down_shifts_no_other_whatever_they_are_called(void **state)
{
	g_autoptr(rig_t) rig = site("a mlx5_0,a mlx5_4,b HCA-5,c HCA-1,c HCA-5", "");

	start(rig, "job", "hosts");
	assert_flows(rig, "job", "a mlx5_0>c HCA-1,c HCA-1>a mlx5_0,a mlx5_4>b HCA-5,b HCA-5>c HCA-5,c HCA-5>a mlx5_4");
}

static void adapters_that_have_one_description_are_one_server(void **state)
{
	g_autoptr(rig_t) rig = site("a,a,b,b,c", "");

	start(rig, "job", "b;a");
	const struct ring *ring = rings_find(rig->arena, &rig->scope, rig->memory->jobs, NULL)->list.items;

	assert_int_equal(ring->servers, 2);
	assert_int_equal(ring->flows.count, 4);
	vec_each(flow, &ring->flows)
		assert_int_not_equal(*name_of(rig, flow->from), *name_of(rig, flow->to));
}

static void a_host_is_in_the_ring_of_its_smallest_partition(void **state)
{
	g_autoptr(rig_t) rig = site("sm,a,b,c,d,e,stor," FACTORY_DESCRIPTION,
				    "topology: {hosts: [{name: stor, role: storage}]}\n"
				    "partitions: [{name: all, pkey: 1, full: [hosts], full_except: [sm]},\n"
				    "  {name: red, pkey: 2, full: [d, self, a, stor], limited: [b]}]");

	assert_flows(rig, "red", "a>d,d>a");
	assert_flows(rig, "all", "b>c,c>e,e>b");
	assert_flows(rig, "default", "");
}

static void a_job_takes_over_from_its_tenant_and_from_older_jobs(void **state)
{
	g_autoptr(rig_t) rig = site("a,b,c,d,e", "partitions: [{name: red, pkey: 2, full: [hosts]}]");

	start(rig, "old", "a;b;c");
	assert_flows(rig, "red", "c-d,d-e");
	start(rig, "new", "c;d");
	assert_flows(rig, "old", "a>b,c-a");
	assert_flows(rig, "new", "c>d,d>c");
	start(rig, "newest", "b;a");
	assert_null(jobs_find(rig->memory->jobs, "old"));
	assert_non_null(jobs_find(rig->memory->jobs, "new"));
}

static void jobs_are_stored_in_the_memory(void **state)
{
	g_autoptr(rig_t) rig = site("a,b,c", "");

	start(rig, "a \"job\" é", "c;a");
	g_autoptr(GBytes) stored = memory_encode(rig->memory);
	g_autoptr(memory_t) memory = memory_decode(stored, NULL, NULL);
	const struct job *job = jobs_find(memory->jobs, "a \"job\" é");

	assert_int_equal(job->port_guids.count, 2);
	assert_memory_equal(job->port_guids.items, rig->memory->jobs->list.items[0].port_guids.items,
			    2 * sizeof(uint64_t));
	assert_null(jobs_decode("[3, {\"ports\": \"1\"}]"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_keep_the_order_given_and_patterns_go_by_name),
		cmocka_unit_test(each_adapter_sends_to_the_same_one_of_the_next_server),
		cmocka_unit_test(an_adapter_that_is_down_shifts_no_other_whatever_they_are_called),
		cmocka_unit_test(adapters_that_have_one_description_are_one_server),
		cmocka_unit_test(a_host_is_in_the_ring_of_its_smallest_partition),
		cmocka_unit_test(a_job_takes_over_from_its_tenant_and_from_older_jobs),
		cmocka_unit_test(jobs_are_stored_in_the_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
