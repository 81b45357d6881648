#include "schema/spec/defaults.h"

const struct spec_group_settings default_group_settings = {
	.mtu = 2048,
	.rate_mbps = 10000,
	.q_key = 0x0b1b,
	.scope = 2,
};

static const struct spec_subnet default_subnet = {
	.prefix = UINT64_C(0xfe80000000000000),
	.mtu = 4096,
	.timeout = 18,
	.switch_lifetime = 18,
	.queue_lifetime = 18,
	.host_queue_lifetime = 16,
	.enforce_partitions = true,
	.manager = {
		.priority = 1,
		.sweep_interval_ms = 10000,
		.rescan_interval_ms = 600000,
		.failover_ms = 3000,
		.foreign_failover_ms = 50000,
		.generate_m_key = true,
		.m_key_protection = 2,
		.m_key_lease_s = 60,
		.smp = { .window = 32, .window_per_node = 2, .timeout_ms = 200, .retries = 3 },
		.flapping = { .threshold = 4, .max_links = 16, .window_ms = 120000, .hold_ms = 30000,
			      .max_hold_ms = 1800000 },
		.sa = { .max_groups = 256, .max_services = 64, .max_subscriptions = 32 },
	},
};

static void clear_idmap(void *map)
{
	idmap_clear(map);
}

/* RS-FEC can correct a raw rate of about 2e-4, and InfiniBand promises its users 1e-12. */
static const struct spec_limits default_limits = { .raw_ber = UINT64_C(100000000000000),
						   .effective_ber = 10000000,
						   .symbol_ber = 1000000,
						   .cable_temperature = 70,
						   .chip_temperature = 105 };

/* Only what a bad cable causes. Discards and waits come of congestion, and constraint errors of P_Keys. */
static const struct spec_threshold built_in[] = {
	{ COUNTER_SYMBOL_ERRORS, .total = 100, .per_hour = 100 },
	{ COUNTER_LINK_RECOVERIES, .total = 20, .per_hour = 5 },
	{ COUNTER_LINK_DOWNS, .total = 100, .per_hour = 10 },
	{ COUNTER_RECEIVE_ERRORS, .total = 100, .per_hour = 50 },
	{ COUNTER_LINK_INTEGRITY_ERRORS, .total = 10, .per_hour = 3 },
	{ COUNTER_BUFFER_OVERRUNS, .total = 10, .per_hour = 3 },
};

struct spec_threshold spec_threshold_of(const struct spec *spec, enum counter counter)
{
	bool own = spec->health.thresholds.count;
	const struct spec_threshold *list = own ? spec->health.thresholds.items : built_in;

	for (size_t i = 0; i < (own ? spec->health.thresholds.count : G_N_ELEMENTS(built_in)); i++)
		if (list[i].counter == counter)
			return list[i];
	return (struct spec_threshold){ .counter = counter };
}

struct spec *spec_new(void)
{
	struct spec *spec = g_atomic_rc_box_new0(struct spec);

	spec->arena = arena_new();
	spec->subnet = default_subnet;
	spec->topology.node_by_name = arena_table_by_string(spec->arena);
	arena_adopt(spec->arena, &spec->partition_by_pkey, clear_idmap);
	spec->guardrails.max_disrupted_ports = NONE;
	spec->health = (struct spec_health){ .interval_ms = 60000,
					     .history_ms = UINT64_C(30) * 24 * 3600 * 1000,
					     .max_links = 4,
					     .limits = default_limits };
	return spec;
}

struct spec *spec_derive(struct spec *declared, size_t partitions)
{
	struct spec *spec = g_atomic_rc_box_dup(sizeof *spec, declared);

	spec->arena = arena_new();
	spec->declared = arena_adopt(spec->arena, spec_ref(declared), (GDestroyNotify)spec_unref);
	spec->partitions.items = arena_array(spec->arena, struct spec_partition, spec->partitions.count + partitions);
	memcpy(spec->partitions.items, declared->partitions.items,
	       spec->partitions.count * sizeof(struct spec_partition));
	spec->partition_by_pkey = idmap_copy(&declared->partition_by_pkey);
	arena_adopt(spec->arena, &spec->partition_by_pkey, clear_idmap);
	return spec;
}

static struct selectors keyword_selector(struct arena *arena, enum selector_kind kind, const char *text)
{
	struct selector selector = { .kind = kind, .text = text };

	return (struct selectors){ arena_copy(arena, &selector, sizeof selector), 1 };
}

struct spec_partition implied_partition(struct arena *arena, bool alone)
{
	struct selectors all = keyword_selector(arena, SELECT_ALL, "all");

	return (struct spec_partition){
		.name = "default",
		.pkey = PKEY_DEFAULT,
		.ipoib = alone,
		.implied = true,
		.qos_class = NONE,
		.settings = default_group_settings,
		.full = alone ? all : keyword_selector(arena, SELECT_SELF, "self"),
		.limited = alone ? (struct selectors){ 0 } : all,
	};
}
