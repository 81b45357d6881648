/* The `subnet` section. */
#include "schema/spec/keywords.h"
#include "schema/spec/loader.h"

#define TIMEOUT .parse = parse_timeout, .hint = "a duration with its unit (us, ms, s), from 4us to 8796s"
#define LIFETIME \
	.parse = parse_lifetime, .hint = "`infinite`, or a duration with its unit (us, ms, s) from 4us to 8796s"

static const struct field smp_fields[] = {
	{ "window", INTO(struct spec_smp, window), INTEGER(1, 4096) },
	{ "window_per_node", INTO(struct spec_smp, window_per_node), INTEGER(1, 4096) },
	{ "timeout", INTO(struct spec_smp, timeout_ms), DURATION(MILLISECONDS, 60 * SECONDS, "1ms to 60s") },
	{ "retries", INTO(struct spec_smp, retries), INTEGER(0, 100) },
	{ 0 },
};

static const struct field flapping_fields[] = {
	{ "threshold", INTO(struct spec_flapping, threshold), INTEGER(0, 1000) },
	{ "window", INTO(struct spec_flapping, window_ms), PERIOD },
	{ "hold", INTO(struct spec_flapping, hold_ms), PERIOD },
	{ "max_hold", INTO(struct spec_flapping, max_hold_ms), PERIOD },
	{ "max_links", INTO(struct spec_flapping, max_links), INTEGER(0, 1000000) },
	{ 0 },
};

static const struct field sa_fields[] = {
	{ "requests_per_second", INTO(struct spec_sa, requests_per_second), INTEGER(0, 100000000) },
	{ "max_groups", INTO(struct spec_sa, max_groups), INTEGER(0, 1000000) },
	{ "max_services", INTO(struct spec_sa, max_services), INTEGER(0, 1000000) },
	{ "max_subscriptions", INTO(struct spec_sa, max_subscriptions), INTEGER(0, 1000000) },
	{ "consolidate_ipv6", INTO(struct spec_sa, consolidate_ipv6), BOOLEAN },
	{ 0 },
};

static bool read_key_file(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	uint64_t key = 0;
	const char *path = NULL;

	if (guid_from_text(value->text, &key))
		return reject(loader, value->at,
			      "`key_file` looks like a key; give the path of a file that holds the keys");
	if (!read_name(loader, field, value, &path))
		return false;
	loader->spec->subnet.manager.key_file_as_written = path;
	vec_each(source, &loader->spec->sources) {
		if (source->path != value->at.file)
			continue;
		if (g_str_equal(source->directory, NO_DIRECTORY) && !g_path_is_absolute(path))
			return reject(loader, value->at,
				      "`key_file` would be in the repository, where no key belongs; give an absolute "
				      "path, such as /etc/fabctl/keys");
		*(const char **)target =
			arena_adopt(loader->arena, g_canonicalize_filename(path, source->directory), g_free);
	}
	return true;
}

const char *const mode_keywords[] = { "enforce", "observe", NULL };

static const struct field manager_fields[] = {
	{ "priority", INTO(struct spec_manager, priority), INTEGER(0, 15) },
	{ "mode", INTO(struct spec_manager, mode), KEYWORD(mode_keywords) },
	{ "sweep_interval", INTO(struct spec_manager, sweep_interval_ms), PERIOD },
	{ "rescan_interval", INTO(struct spec_manager, rescan_interval_ms), PERIOD },
	{ "failover", INTO(struct spec_manager, failover_ms), PERIOD },
	{ "foreign_failover", INTO(struct spec_manager, foreign_failover_ms), PERIOD },
	{ "allowed", INTO(struct spec_manager, allowed), SELECTORS },
	{ "key_file", INTO(struct spec_manager, key_file), .read = read_key_file },
	{ "generate_m_key", INTO(struct spec_manager, generate_m_key), BOOLEAN },
	{ "force_takeover", INTO(struct spec_manager, force_takeover), BOOLEAN },
	{ "m_key_protection", INTO(struct spec_manager, m_key_protection), INTEGER(0, 3) },
	{ "m_key_lease", INTO(struct spec_manager, m_key_lease_s), .parse = parse_duration, .unit = SECONDS,
	  .max = UINT16_MAX * SECONDS, .hint = "a duration in whole seconds, from 0s to 65535s" },
	{ "smp", INTO(struct spec_manager, smp), .fields = smp_fields },
	{ "flapping", INTO(struct spec_manager, flapping), .fields = flapping_fields },
	{ "sa", INTO(struct spec_manager, sa), .fields = sa_fields },
	{ 0 },
};

static const struct field lid_fields[] = {
	{ "guid", INTO(struct spec_pinned_lid, port_guid), GUID, .required = true },
	{ "lid", INTO(struct spec_pinned_lid, lid), INTEGER(1, LID_UNICAST_MAX), .required = true },
	{ 0 },
};

static bool read_pinned_lid(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_subnet *subnet = target;
	struct spec_pinned_lid pin = { .at = value->at };

	if (!read_mapping(loader, field->key, lid_fields, value, &pin))
		return false;
	list_add(loader->arena, &subnet->lids, pin);
	return true;
}

static const struct field subnet_fields[] = {
	{ "prefix", INTO(struct spec_subnet, prefix), .parse = parse_prefix,
	  .hint = "a 64-bit unicast prefix, such as 0xfe80000000000000" },
	{ "lmc", INTO(struct spec_subnet, lmc), INTEGER(0, 7) },
	{ "mtu", INTO(struct spec_subnet, mtu), MTU },
	{ "timeout", INTO(struct spec_subnet, timeout), TIMEOUT },
	{ "switch_lifetime", INTO(struct spec_subnet, switch_lifetime), LIFETIME },
	{ "queue_lifetime", INTO(struct spec_subnet, queue_lifetime), LIFETIME },
	{ "host_queue_lifetime", INTO(struct spec_subnet, host_queue_lifetime), LIFETIME },
	{ "enforce_partitions", INTO(struct spec_subnet, enforce_partitions), BOOLEAN },
	{ "lids", .read = read_pinned_lid, .list = true },
	{ "manager", INTO(struct spec_subnet, manager), .fields = manager_fields },
	{ 0 },
};

/* Whether a LID suits the LMC depends on the kind of port, which only the fabric can tell. */
static void check_pins(struct loader *loader, const struct spec_subnet *subnet)
{
	struct idmap by_guid = { 0 };
	struct idmap by_lid = { 0 };

	for (uint32_t i = 0; i < subnet->lids.count; i++) {
		const struct spec_pinned_lid *pin = &subnet->lids.items[i];
		uint32_t same_guid = idmap_get(&by_guid, pin->port_guid);
		uint32_t same_lid = idmap_get(&by_lid, pin->lid);

		if (same_guid != NONE)
			reject(loader, pin->at,
			       "0x%016" G_GINT64_MODIFIER "x already has a LID at %s; keep one of the two",
			       pin->port_guid, place(loader, subnet->lids.items[same_guid].at));
		else if (same_lid != NONE)
			reject(loader, pin->at, "LID %u is already pinned at %s; give each port its own", pin->lid,
			       place(loader, subnet->lids.items[same_lid].at));
		idmap_put(&by_guid, pin->port_guid, i);
		idmap_put(&by_lid, pin->lid, i);
	}
	idmap_clear(&by_guid);
	idmap_clear(&by_lid);
}

static void check_flapping(struct loader *loader, const struct tree *section, struct spec_flapping *flapping)
{
	const struct tree *max_hold = tree_get(section, "max_hold");

	if (!max_hold)
		flapping->max_hold_ms = MAX(flapping->max_hold_ms, flapping->hold_ms);
	else if (flapping->max_hold_ms < flapping->hold_ms)
		reject(loader, max_hold->at, "`max_hold` is %s, which is less than `hold`; raise it, or lower `hold`",
		       tree_describe(max_hold).text);
}

bool read_subnet(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_subnet *subnet = target;
	const struct tree *lmc = tree_get(value, "lmc");
	const struct tree *manager = tree_get(value, "manager");
	bool sound = read_mapping(loader, field->key, subnet_fields, value, subnet);

	subnet->at = value->at;
	if (lmc)
		subnet->lmc_at = lmc->at;
	if (manager)
		subnet->manager.at = manager->at;
	subnet->manager.has_allowed = tree_get(manager, "allowed");
	check_pins(loader, subnet);
	check_flapping(loader, tree_get(manager, "flapping"), &subnet->manager.flapping);
	return sound;
}
