/* The keys of `subnet`, `qos`, `routing` and `health`, and the list of all sections. */
#include <inttypes.h>

#include "policies/settings/keys.h"
#include "schema/spec/keywords.h"

#define SUBNET(field) OF(struct spec, subnet.field)
#define MANAGER(field) OF(struct spec, subnet.manager.field)

static const struct key subnet_keys[] = {
	{ "prefix", SUBNET(prefix), .read = as_guid },
	{ "lmc", SUBNET(lmc), .read = as_number },
	{ "mtu", SUBNET(mtu), .read = as_number },
	{ "timeout", SUBNET(timeout), .read = as_timeout },
	{ "switch_lifetime", SUBNET(switch_lifetime), .read = as_lifetime },
	{ "queue_lifetime", SUBNET(queue_lifetime), .read = as_lifetime },
	{ "host_queue_lifetime", SUBNET(host_queue_lifetime), .read = as_lifetime },
	{ "enforce_partitions", SUBNET(enforce_partitions), as_flag, .weakens = is_unset,
	  .risk = "switches no longer enforce P_Keys, so root on a host can join any partition" },
	{ 0 },
};

static const struct section subnet_section = { "subnet", .kind = FINDING_PORT, .keys = subnet_keys };

static const struct key lid_keys[] = {
	{ "lid", OF(struct spec_pinned_lid, lid), as_number, .role = KEY_INDIVIDUAL },
	{ 0 },
};

static void list_lids(struct arena *arena, const struct spec *spec, entry_list *entries)
{
	vec_each(pin, &spec->subnet.lids)
		vec_push(entries,
			 (struct entry){ pin, arena_printf(arena, "0x%016" PRIx64, pin->port_guid), .at = pin->at });
}

static const struct section lid_section = {
	"subnet.lids", "pinned LID of", FINDING_LID, list_lids, lid_keys, .folds = true,
};

static void as_allowed(struct value value, struct members *members)
{
	if (!value.spec->subnet.manager.has_allowed)
		members_add_word(members, "not set");
	as_selectors(value, members);
}

static bool allows_more(struct value before, struct value after)
{
	return before.spec->subnet.manager.has_allowed &&
	       (!after.spec->subnet.manager.has_allowed || selects_more(before, after));
}

static bool leaves_no_m_key(struct value before, struct value after)
{
	return is_unset(before, after) && !after.spec->subnet.manager.key_file;
}

/* A port's protection lapses with its lease, which 0 prevents. */
static bool lapses_sooner(struct value before, struct value after)
{
	return cap_is_raised(after, before);
}

#define SA_RISK "each host may ask more of the SA"

static const struct key manager_keys[] = {
	{ "priority", MANAGER(priority), .read = as_number },
	{ "mode", MANAGER(mode), as_keyword, .keywords = mode_keywords, .weakens = is_raised,
	  .risk = "the daemon only observes: it no longer repairs the fabric, and never becomes master" },
	{ "sweep_interval", MANAGER(sweep_interval_ms), .read = as_milliseconds },
	{ "rescan_interval", MANAGER(rescan_interval_ms), .read = as_milliseconds },
	{ "failover", MANAGER(failover_ms), .read = as_milliseconds },
	{ "foreign_failover", MANAGER(foreign_failover_ms), .read = as_milliseconds },
	{ "allowed", offsetof(struct spec, subnet.manager.allowed), .list = as_allowed, .weakens = allows_more,
	  .risk = "more ports may run a subnet manager" },
	/* As written, since a copy of the same file may lie anywhere. */
	{ "key_file", MANAGER(key_file_as_written), as_text, .weakens = is_unset,
	  .risk = "the key file is dropped, so its M_Key, SM_Key and SA_Key no longer guard the fabric" },
	{ "generate_m_key", MANAGER(generate_m_key), as_flag, .weakens = leaves_no_m_key,
	  .risk = "no M_Key is generated, so root on any host can reconfigure the fabric" },
	{ "force_takeover", MANAGER(force_takeover), as_flag, .weakens = is_raised,
	  .risk = "a takeover no longer stops for adaptive routing, virtual functions or several planes" },
	{ "m_key_protection", MANAGER(m_key_protection), as_number, .weakens = is_lowered,
	  .risk = "M_Key protection is lowered" },
	{ "m_key_lease", MANAGER(m_key_lease_s), as_seconds, .weakens = lapses_sooner,
	  .risk = "M_Key protection lapses sooner when no manager answers" },
	{ "smp.window", MANAGER(smp.window), .read = as_number },
	{ "smp.window_per_node", MANAGER(smp.window_per_node), .read = as_number },
	{ "smp.timeout", MANAGER(smp.timeout_ms), .read = as_milliseconds },
	{ "smp.retries", MANAGER(smp.retries), .read = as_number },
	{ "flapping.threshold", MANAGER(flapping.threshold), as_number, .weakens = is_unset,
	  .risk = "links that keep dropping are no longer held out of routing" },
	{ "flapping.window", MANAGER(flapping.window_ms), .read = as_milliseconds },
	{ "flapping.hold", MANAGER(flapping.hold_ms), .read = as_milliseconds },
	{ "flapping.max_hold", MANAGER(flapping.max_hold_ms), .read = as_milliseconds },
	{ "flapping.max_links", MANAGER(flapping.max_links), .read = as_number },
	{ "sa.requests_per_second", MANAGER(sa.requests_per_second), as_number, .weakens = cap_is_raised,
	  .risk = SA_RISK },
	{ "sa.max_groups", MANAGER(sa.max_groups), as_number, .weakens = is_raised, .risk = SA_RISK },
	{ "sa.max_services", MANAGER(sa.max_services), as_number, .weakens = is_raised, .risk = SA_RISK },
	{ "sa.max_subscriptions", MANAGER(sa.max_subscriptions), as_number, .weakens = is_raised, .risk = SA_RISK },
	{ "sa.consolidate_ipv6", MANAGER(sa.consolidate_ipv6), .read = as_flag },
	{ 0 },
};

static const struct section manager_section = { "subnet.manager", .kind = FINDING_MANAGER, .keys = manager_keys };

static const struct key qos_keys[] = {
	{ "vls", OF(struct spec, qos.vls), as_number, .unset = "not set" },
	{ "high_limit", OF(struct spec, qos.high_limit), .read = as_number },
	{ 0 },
};

static const struct section qos_section = { "qos", .kind = FINDING_QOS, .keys = qos_keys };

static const struct key class_keys[] = {
	{ "sl", OF(struct spec_class, sl), .read = as_number },
	{ "vl", OF(struct spec_class, vl), .read = as_number },
	{ "weight", OF(struct spec_class, weight), .read = as_number },
	{ "priority", OF(struct spec_class, high_priority), as_keyword, .keywords = priority_keywords, .unset = "low" },
	{ 0 },
};

static void list_classes(struct arena *arena G_GNUC_UNUSED, const struct spec *spec, entry_list *entries)
{
	vec_each(class, &spec->qos.classes)
		vec_push(entries, (struct entry){ class, class->name, .at = class->at });
}

static const struct section class_section = { "qos.classes", "QoS class", FINDING_QOS, list_classes,
					      .keys = class_keys };

static const char *as_sl2vl(struct value value)
{
	const struct spec_qos_tables *tables = value.entry;
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t sl = 0; sl < SL_COUNT; sl++)
		g_string_append_printf(text, "%s%u", sl ? "," : "", tables->sl2vl[sl]);
	return tables->has_sl2vl ? arena_printf(value.arena, "[%s]", text->str) : NULL;
}

static const char *vlarb_text(struct arena *arena, const struct vlarb_entry *entries, size_t count)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < count; i++)
		g_string_append_printf(text, "%svl %u weight %u", i ? ", " : "", entries[i].vl, entries[i].weight);
	return arena_printf(arena, "[%s]", text->str);
}

static const char *as_vlarb_high(struct value value)
{
	const struct spec_qos_tables *tables = value.entry;

	return tables->has_vlarb_high ? vlarb_text(value.arena, tables->vlarb_high.items, tables->vlarb_high.count)
				      : NULL;
}

static const char *as_vlarb_low(struct value value)
{
	const struct spec_qos_tables *tables = value.entry;

	return tables->has_vlarb_low ? vlarb_text(value.arena, tables->vlarb_low.items, tables->vlarb_low.count) : NULL;
}

static const char *as_high_limit(struct value value)
{
	const struct spec_qos_tables *tables = value.entry;

	return tables->has_high_limit ? arena_printf(value.arena, "%u", tables->high_limit) : NULL;
}

static const struct key table_keys[] = {
	{ "sl2vl", .read = as_sl2vl },
	{ "vlarb_high", .read = as_vlarb_high },
	{ "vlarb_low", .read = as_vlarb_low },
	{ "high_limit", .read = as_high_limit },
	{ 0 },
};

static void list_tables(struct arena *arena G_GNUC_UNUSED, const struct spec *spec, entry_list *entries)
{
	for (enum port_type type = 0; type < PORT_TYPE_COUNT; type++)
		vec_push(entries, (struct entry){ &spec->qos.tables[type], port_type_name(type),
						  .at = spec->qos.tables[type].at });
}

static const struct section table_section = {
	"qos.tables", "QoS tables of", FINDING_QOS, list_tables, table_keys, .folds = true,
};

static void as_partitions(struct value value, struct members *members)
{
	vec_each(pkey, &((const struct spec_qos_rule *)value.entry)->pkeys) {
		const struct spec_partition *partition = spec_find_partition(value.spec, *pkey);

		members_add_word(members, partition ? partition->name : arena_printf(value.arena, "0x%04x", *pkey));
	}
}

#define RULE(field) OF(struct spec_qos_rule, field)

/* `class` is another way to write `sl`. */
static const struct key rule_keys[] = {
	{ "partitions", .list = as_partitions, .role = KEY_IDENTIFIES },
	{ "source", RULE(source), .list = as_selectors, .role = KEY_IDENTIFIES },
	{ "destination", RULE(destination), .list = as_selectors, .role = KEY_IDENTIFIES },
	{ "service_ids", RULE(service_ids), as_id_ranges, .role = KEY_IDENTIFIES },
	{ "qos_classes", RULE(qos_classes), as_id_ranges, .role = KEY_IDENTIFIES },
	{ "query_pkeys", RULE(query_pkeys), as_id_ranges, .role = KEY_IDENTIFIES },
	{ "sl", RULE(sl), .read = as_number },
	{ "mtu", RULE(mtu), as_number, .unset = "no cap" },
	{ "rate", RULE(rate_mbps), as_rate, .unset = "no cap" },
	{ 0 },
};

static void list_rules(struct arena *arena G_GNUC_UNUSED, const struct spec *spec, entry_list *entries)
{
	vec_each(rule, &spec->qos.rules)
		vec_push(entries, (struct entry){ rule, .at = rule->at });
}

static const struct section rule_section = {
	"qos.rules", "QoS rule", FINDING_QOS, list_rules, rule_keys, .is_ordered = true,
};

static const struct key routing_keys[] = {
	{ "engine", OF(struct spec, routing.engine), as_keyword, .keywords = engine_keywords },
	{ "rebalance", OF(struct spec, routing.rebalance), as_keyword, .keywords = rebalance_keywords },
	{ "traffic", OF(struct spec, routing.traffic), as_keyword, .keywords = traffic_keywords },
	{ "vls", OF(struct spec, routing.vls), as_number, .unset = "not set" },
	{ 0 },
};

static const struct section routing_section = { "routing", .kind = FINDING_ROUTING, .keys = routing_keys };

static const char *as_presence(struct value value G_GNUC_UNUSED)
{
	return "present";
}

#define HEALTH(field) OF(struct spec, health.field)

static const struct key health_keys[] = {
	{ "", HEALTH(configured), as_presence, .unset = "absent",
	  .once_set = "so the daemon clears error counters that fill up",
	  .once_unset = "so the daemon no longer clears error counters" },
	{ "interval", HEALTH(interval_ms), as_milliseconds, .weakens = is_unset,
	  .risk = "the daemon no longer polls the port counters" },
	{ "history", HEALTH(history_ms), .read = as_milliseconds },
	{ "action", HEALTH(action), as_keyword, .keywords = health_action_keywords, .weakens = is_unset,
	  .risk = "links with errors are no longer taken out of service" },
	{ "return_after", HEALTH(return_after_ms), .read = as_milliseconds },
	{ "max_links", HEALTH(max_links), .read = as_number },
	{ "limits.raw_ber", HEALTH(limits.raw_ber), .read = as_error_rate },
	{ "limits.effective_ber", HEALTH(limits.effective_ber), .read = as_error_rate },
	{ "limits.symbol_ber", HEALTH(limits.symbol_ber), .read = as_error_rate },
	{ "limits.cable_temperature", HEALTH(limits.cable_temperature), .read = as_number },
	{ "limits.chip_temperature", HEALTH(limits.chip_temperature), .read = as_number },
	{ 0 },
};

static const struct section health_section = { "health", .kind = FINDING_LINK_HEALTH, .keys = health_keys };

static const struct key threshold_keys[] = {
	{ "total", OF(struct spec_threshold, total), as_number, .unset = "not checked" },
	{ "per_hour", OF(struct spec_threshold, per_hour), as_number, .unset = "not checked" },
	{ 0 },
};

/* Those in effect, so that the file's first one shows the built-in ones going. */
static void list_thresholds(struct arena *arena, const struct spec *spec, entry_list *entries)
{
	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
		struct spec_threshold threshold = spec_threshold_of(spec, counter);

		if (threshold.total || threshold.per_hour)
			vec_push(entries, (struct entry){ arena_copy(arena, &threshold, sizeof threshold),
							  counter_name(counter), .at = threshold.at });
	}
}

static const struct section threshold_section = {
	"health.thresholds",
	"threshold of",
	FINDING_LINK_HEALTH,
	list_thresholds,
	threshold_keys,
	.folds = true,
	.removed = "links are no longer checked for {}",
};

const struct section *const spec_sections[] = {
	&partition_section,  &group_section,
	&delegation_section, &protected_section,
	&never_section,      &always_section,
	&guardrail_section,  &include_section,
	&subnet_section,     &lid_section,
	&manager_section,    &topology_section,
	&switch_section,     &host_section,
	&router_section,     &link_section,
	&exception_section,  &firmware_section,
	&qos_section,        &class_section,
	&table_section,      &rule_section,
	&routing_section,    &health_section,
	&threshold_section,  NULL,
};
