/* What files mean. What is refused, and how, is in tests/cli/test_validate.py. */
#include <glib/gstdio.h>

#include "schema/spec/load.h"
#include "schema/spec/pattern.h"
#include "schema/spec/ranges.h"
#include "tests/support/test.h"

#define EVERY_KEY "tests/fuzz/corpus/spec/every-key.yaml"

static struct spec *checked(struct spec *spec, const struct diags *diags)
{
	if (!spec)
		fail_msg("%s", diags->list.items[0].message);
	return spec;
}

static struct spec *load(const char *body)
{
	g_auto(diags_t) diags = { 0 };
	g_autofree char *text = g_strconcat("version: 1\n", body, NULL);

	return checked(spec_load_text("test.yaml", text, &diags), &diags);
}

static struct spec *load_file(const char *path)
{
	g_auto(diags_t) diags = { 0 };

	return checked(spec_load_file(path, &diags), &diags);
}

static void reads_the_subnet(void **state)
{
	g_autoptr(spec_t) spec = load_file(EVERY_KEY);
	const struct spec_subnet *subnet = &spec->subnet;
	const struct spec_manager *manager = &subnet->manager;
	g_autofree char *key_file = g_canonicalize_filename("tests/fuzz/corpus/spec/secrets/keys", NULL);

	assert_int_equal(subnet->prefix, 0xfec0000000000001);
	assert_true(subnet->lmc == 2 && subnet->mtu == 2048 && !subnet->enforce_partitions);
	assert_true(subnet->lmc_at.line == 5 && subnet->lmc_at.column == 8);
	assert_true(subnet->timeout == 19 && subnet->switch_lifetime == 31);
	assert_true(subnet->queue_lifetime == 0 && subnet->host_queue_lifetime == 17);
	assert_true(subnet->lids.items[0].port_guid == 0x0002c90300a1b2c3 && subnet->lids.items[0].lid == 16);
	assert_true(manager->priority == 14 && manager->mode == MODE_OBSERVE && manager->failover_ms == 750);
	assert_true(manager->sweep_interval_ms == 1500 && manager->rescan_interval_ms == 3600000);
	assert_true(manager->has_allowed && manager->allowed.items[0].kind == SELECT_SELF);
	assert_string_equal(manager->key_file, key_file);
	assert_true(manager->m_key_protection == 1 && manager->m_key_lease_s == 120);
	assert_memory_equal(&manager->smp, (&(struct spec_smp){ 64, 4, 100, 5 }), sizeof manager->smp);
	assert_memory_equal(&manager->flapping, (&(struct spec_flapping){ 2, 3, 60000, 5000, 86400000 }),
			    sizeof manager->flapping);
	assert_true(manager->sa.requests_per_second == 900 && manager->sa.max_groups == 8);
	assert_true(manager->sa.max_services == 7 && manager->sa.max_subscriptions == 6 &&
		    manager->sa.consolidate_ipv6);
}

static void reads_the_topology(void **state)
{
	g_autoptr(spec_t) spec = load_file(EVERY_KEY);
	const struct spec_topology *topology = &spec->topology;
	const struct spec_node *nodes = topology->nodes.items;
	const struct spec_exception *exceptions = topology->exceptions.items;
	g_autoptr(GString) cables = g_string_new(NULL);

	assert_int_equal(topology->unexpected, UNEXPECTED_ISOLATE);
	assert_string_equal(nodes[spec_find_node(spec, "leaf2")].description, "MF0;sw-09:MQM9700/U1");
	assert_int_equal(nodes[spec_find_node(spec, "spine2")].guid, 0xa2);
	assert_int_equal(nodes[spec_find_node(spec, "stor01")].role, ROLE_STORAGE);
	assert_int_equal(nodes[spec_find_node(spec, "gateway")].type, NODE_ROUTER);
	assert_int_equal(spec_find_node(spec, "leaf3"), NONE);
	vec_each(link, &topology->links)
		g_string_append_printf(cables, "%s:%u-%s:%u ", nodes[link->ends[0].node].name, link->ends[0].number,
				       nodes[link->ends[1].node].name, link->ends[1].number);
	assert_string_equal(
		cables->str,
		"leaf1:1-gpu01 mlx5_0:1 leaf1:2-gpu02 mlx5_0:1 leaf2:1-gpu03 mlx5_0:1 leaf2:2-gpu04 mlx5_0:1 "
		"leaf1:3-stor01:2 leaf1:5-gateway:1 "
		"leaf1:33-spine1:1 leaf1:34-spine1:2 leaf1:35-spine2:1 leaf1:36-spine2:2 "
		"leaf2:33-spine1:3 leaf2:34-spine1:4 leaf2:35-spine2:3 leaf2:36-spine2:4 ");
	assert_int_equal(link_rate_mbps(topology->links.items[0].rate), 400000);
	assert_int_equal(link_rate_mbps(topology->links.items[4].rate), 100000);
	assert_int_equal(topology->exceptions.count, 3);
	assert_true(exceptions[1].port_number == 36 && exceptions[1].until == 20270115);
	assert_string_equal(exceptions[1].reason, "symbol errors");
	assert_string_equal(exceptions[2].node, "0x0002c90300000001");
	assert_true(exceptions[2].port_number == 0 && exceptions[2].state == EXCEPTION_ABSENT);
}

static void reads_partitions_and_selectors(void **state)
{
	g_autoptr(spec_t) spec = load_file(EVERY_KEY);
	const struct spec_partition *research = spec_find_partition(spec, 0x10);
	const struct spec_group_settings *group = &research->multicast.items[0].settings;
	const struct selector *full = research->full.items;
	const struct selector *limited = research->limited.items;
	const struct pattern *pattern = spec->groups.items[1].members.items[0].pattern;

	assert_string_equal(spec->partitions.items[0].name, "everyone");
	assert_true(spec->partitions.count == 2 && spec->partitions.items[0].settings.sl == 2);
	assert_true(research->pkey == 0x10 && research->ipoib && research->index0 && research->qos_class == 1);
	assert_true(research->settings.rate_mbps == 100000 && research->settings.sl == 1);
	assert_true(group->rate_mbps == 2500 && group->mtu == 1024 && group->q_key == 0x80010000 && group->sl == 1);
	assert_true(group->scope == 5 && group->traffic_class == 3 && group->flow_label == 77);
	assert_memory_equal(research->multicast.items[0].mgid, "\xff\x12\x60\x1b\0\0\0\0\0\0\0\0\0\0\0\1", 16);
	assert_true(full[0].kind == SELECT_NAMES && full[0].names.count == 2 && !full[0].ports.count);
	assert_true(full[1].ports.count == 1 && full[1].ports.items[0] == 2);
	assert_true(limited[0].kind == SELECT_AT && limited[0].ports.count == 2);
	assert_true(limited[1].kind == SELECT_GUID && limited[1].guid == 0xa088c20300445561);
	assert_true(limited[2].kind == SELECT_GROUP && limited[2].group == 0);
	assert_int_equal(pattern_match(pattern, "stor12 mlx5_0"), PATTERN_MATCH);
	assert_int_equal(pattern_match(pattern, "xstor12"), PATTERN_NO_MATCH);
}

static void reads_qos(void **state)
{
	g_autoptr(spec_t) spec = load_file(EVERY_KEY);
	const struct spec_qos *qos = &spec->qos;
	const struct spec_qos_tables *host = &qos->tables[PORT_TYPE_HOST];
	const struct spec_qos_tables *router = &qos->tables[PORT_TYPE_ROUTER];
	const struct spec_qos_rule *rules = qos->rules.items;

	assert_true(qos->managed && qos->vls == 4 && qos->high_limit == 6);
	assert_true(qos->classes.items[0].weight == 192 && !qos->classes.items[0].high_priority);
	assert_true(qos->classes.items[1].weight == 64 && qos->classes.items[1].high_priority);
	assert_true(host->has_sl2vl && host->sl2vl[15] == 15 && host->has_high_limit && host->high_limit == 255);
	assert_true(host->vlarb_low.count == 1 && host->vlarb_low.items[0].weight == 9);
	assert_true(router->vlarb_low.count == 2 && router->vlarb_low.items[0].weight == 1);
	assert_true(router->has_vlarb_high && !router->vlarb_high.count && !router->has_high_limit);
	assert_true(rules[0].pkeys.items[0] == 0x10 && rules[0].pkeys.items[1] == 0x20);
	assert_true(rules[0].sl == 1 && rules[0].mtu == 512 && rules[0].rate_mbps == 56000);
	assert_true(rules[0].source.items[0].kind == SELECT_HOSTS &&
		    rules[0].destination.items[0].kind == SELECT_SWITCHES);
	assert_true(rules[1].service_ids.items[0].last == 0x10ff && rules[1].service_ids.items[1].last == 7);
	assert_true(rules[1].qos_classes.items[0].first == 1 && rules[1].sl == 9);
}

static void reads_routing_guardrails_and_health(void **state)
{
	g_autoptr(spec_t) spec = load_file(EVERY_KEY);
	const struct spec_guardrails *guardrails = &spec->guardrails;
	const struct spec_threshold *threshold = spec->health.thresholds.items;

	assert_true(spec->routing.engine == ENGINE_UP_DOWN && spec->routing.rebalance == REBALANCE_MANUAL);
	assert_int_equal(spec->routing.vls, 2);
	assert_string_equal(guardrails->never.items[0].reason, "rivals");
	assert_true(guardrails->always.count == 1 && guardrails->max_disrupted_ports == 0);
	assert_int_equal(guardrails->protected_partitions.items[0].partition, 0);
	assert_int_equal(guardrails->protected_partitions.items[1].partition, 1);
	assert_true(spec->health.configured && spec->health.interval_ms == 30000 &&
		    spec->health.action == HEALTH_DRAIN);
	assert_true(threshold->counter == COUNTER_TRANSMIT_WAIT && threshold->total == 5000000000 &&
		    threshold->per_hour == 3);
}

static void implies_the_default_partition(void **state)
{
	g_autoptr(spec_t) bare = spec_default();
	g_autoptr(spec_t) tenant = load("partitions: [{name: a, pkey: 1}]");
	const struct spec_partition *open = bare->partitions.items;
	const struct spec_partition *closed = tenant->partitions.items;

	assert_true(open->implied && open->ipoib && open->full.items[0].kind == SELECT_ALL && !open->limited.count);
	assert_true(closed->implied && !closed->ipoib && closed->pkey == PKEY_DEFAULT);
	assert_true(closed->full.items[0].kind == SELECT_SELF && closed->limited.items[0].kind == SELECT_ALL);
	assert_true(!bare->qos.managed && !bare->qos.vls && bare->guardrails.max_disrupted_ports == NONE);
}

static void every_timeout_exponent_has_a_duration(void **state)
{
	for (unsigned exponent = 0; exponent < 32; exponent++) {
		g_autofree char *text = g_strdup_printf("subnet: {timeout: %lluus}", (4096ULL << exponent) / 1000);
		g_autoptr(spec_t) spec = load(text);

		assert_int_equal(spec->subnet.timeout, exponent);
	}
}

static void digest_follows_meaning(void **state)
{
	static const char *const same[] = {
		"# note\r\nPartitions:\r\n- {full: [ALL, 0002c90300a1b2c3], IPoIB: 'TRUE', pkey: '16', name: a}\r\n",
		"partitions: [{<<: {name: b, pkey: 0x8010}, name: a, ipoib: true, full: [all, '0002:C903:00a1:b2c3']}]",
	};
	static const char *const different[] = {
		"partitions: [{name: a, pkey: 0x11, ipoib: true, full: [all, 0x2c90300a1b2c3]}]",
		"partitions: [{name: a, pkey: 0x10, ipoib: true, limited: [all, 0x2c90300a1b2c3]}]",
		"partitions: [{name: a, pkey: 0x10, ipoib: true, full: [self, 0x2c90300a1b2c3]}]",
		"partitions: [{name: a, pkey: 0x10, ipoib: true, full: [all, 0x2c90300a1b2c4]}]",
	};
	g_autoptr(spec_t) clean =
		load("partitions: [{name: a, pkey: 0x10, ipoib: true, full: [all, 0x2c90300a1b2c3]}]");

	for (size_t i = 0; i < G_N_ELEMENTS(same); i++) {
		g_autoptr(spec_t) spec = load(same[i]);

		assert_string_equal(spec->digest, clean->digest);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(different); i++) {
		g_autoptr(spec_t) spec = load(different[i]);

		assert_string_not_equal(spec->digest, clean->digest);
	}
}

static void any_name_can_be_a_selector(void **state)
{
	static const char *const names[] = {
		"all",    "/x/",   "node:1", "at:a",          "group:g", "0x12", "0002c90300a1b2c3",
		"a[1]\\", "a\\:2", "b:",     "MF0;sw:MQM/U1",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autofree char *expression = ranges_escape(names[i]);
		g_autofree char *selector = selector_from_names(expression);
		g_autofree char *text = g_strdup_printf("groups: [{name: g, members: '%s'}]", selector);
		g_autoptr(spec_t) spec = load(text);
		const struct selector *member = spec->groups.items[0].members.items;

		assert_true(member->kind == SELECT_NAMES && !member->ports.count);
		assert_string_equal(member->names.items[0], names[i]);
	}
}

static void bundle_outlives_its_files(void **state)
{
	static const char *const files[][2] = {
		{ "fabric.yaml", "version: 1\ninclude: ['t[12].yaml', t1.yaml, {path: t3.yaml, only: groups}]\n"
				 "partitions: [{name: a, pkey: 1}]" },
		{ "t2.yaml", "partitions: [{name: c, pkey: 3}]\nsubnet: {lmc: 1}" },
		{ "t1.yaml", "partitions: [{name: b, pkey: 2}]\nsubnet: {manager: {key_file: keys}}" },
		{ "t3.yaml", "groups: [{name: g, members: all}]" },
	};
	g_autofree char *directory = g_dir_make_tmp("spec[*]-XXXXXX", NULL);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_auto(diags_t) diags = { 0 };

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		g_ptr_array_add(paths, g_build_filename(directory, files[i][0], NULL));
		assert_true(g_file_set_contents(paths->pdata[i], files[i][1], -1, NULL));
	}
	g_autoptr(spec_t) spec = load_file(paths->pdata[0]);
	json_t *bundle = spec_to_bundle(spec);

	for (guint i = 0; i < paths->len; i++)
		g_remove(paths->pdata[i]);
	assert_int_equal(g_rmdir(directory), 0);
	g_autoptr(spec_t) again = checked(spec_load_bundle(bundle, &diags), &diags);

	assert_string_equal(again->digest, spec->digest);
	assert_string_equal(again->subnet.manager.key_file, spec->subnet.manager.key_file);
	assert_true(again->partitions.count == 4 && again->partitions.items[2].pkey == 2 && again->subnet.lmc == 1);
	assert_string_equal(again->partitions.items[3].at.file, paths->pdata[1]);

	json_object_set_new(bundle, "format_version", json_integer(2));
	assert_null(spec_load_bundle(bundle, &diags));
	assert_contains(diags.list.items[0].message, "newer fabctl");
	diags_clear(&diags);
	assert_null(spec_load_bundle(NULL, &diags));
	assert_contains(diags.list.items[0].message, "damaged");
	json_decref(bundle);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_the_subnet),
		cmocka_unit_test(reads_the_topology),
		cmocka_unit_test(reads_partitions_and_selectors),
		cmocka_unit_test(reads_qos),
		cmocka_unit_test(reads_routing_guardrails_and_health),
		cmocka_unit_test(implies_the_default_partition),
		cmocka_unit_test(every_timeout_exponent_has_a_duration),
		cmocka_unit_test(digest_follows_meaning),
		cmocka_unit_test(any_name_can_be_a_selector),
		cmocka_unit_test(bundle_outlives_its_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
