/* The settings of opensm.conf that become `subnet`, `routing` and the key file. */
#include <math.h>

#include "controller/convert/netlist/yaml.h"
#include "controller/convert/opensm/site.h"

enum { LONGEST_LIFETIME = 19, DAY_S = 86400 };
enum { SECOND_LEVEL_SL = 8, SECOND_LEVEL_VL = 4 }; /* where torus-2QoS starts its other class */

/* A setting that fabric.yaml holds as a plain number. It is written where it differs from `usual`. */
struct plain {
	const char *setting, *key, *unit;
	uint64_t usual, min, max;
};

static void format_plain(struct site *site, GString *out, const char *indent, struct plain plain)
{
	uint64_t value = 0;

	if (!conf_number(site, plain.setting, plain.max, &value) || value == plain.usual)
		return;
	if (value < plain.min)
		diags_warning(site->diags, conf_take(site, plain.setting)->at,
			      "`%s %" PRIu64 "` has no equivalent, and is not carried over", plain.setting, value);
	else
		g_string_append_printf(out, "%s%s: %" PRIu64 "%s\n", indent, plain.key, value, plain.unit);
}

static void format_time(struct site *site, GString *out, const char *setting, const char *key, uint64_t usual)
{
	uint64_t code = 0;

	if (!conf_number(site, setting, 31, &code) || code == usual)
		return;
	double microseconds = ldexp(4.096, (int)code);

	if (code > LONGEST_LIFETIME && g_str_has_suffix(key, "lifetime"))
		g_string_append_printf(out, "  %s: infinite\n", key);
	else if (microseconds < 1e4)
		g_string_append_printf(out, "  %s: %.0fus\n", key, microseconds);
	else
		g_string_append_printf(out, "  %s: %.0fms\n", key, microseconds / 1e3);
}

static void format_enforcement(struct site *site, GString *out)
{
	const struct setting *setting = conf_take(site, "part_enforce");

	if (conf_flag(site, "no_partition_enforcement") || (setting && g_str_equal(setting->value, "off")))
		g_string_append(out, "  enforce_partitions: false\n");
	else if (setting && !g_str_equal(setting->value, "both"))
		diags_warning(
			site->diags, setting->at,
			"`part_enforce %s` is not carried over: switch ports will check P_Keys in both directions",
			setting->value);
}

static void format_keys(struct site *site, GString *out, GString *keys)
{
	uint64_t m_key = 0, sm_key = 1, sa_key = 1, protection = 0, lease = 0;

	conf_number(site, "m_key", UINT64_MAX, &m_key);
	conf_number(site, "sm_key", UINT64_MAX, &sm_key);
	conf_number(site, "sa_key", UINT64_MAX, &sa_key);
	conf_number(site, "m_key_protection_level", 3, &protection);
	conf_number(site, "m_key_lease_period", UINT16_MAX, &lease);
	if (!sa_key) {
		diags_warning(
			site->diags, conf_take(site, "sa_key")->at,
			"this `sa_key` is what untrusted hosts send, and is not carried over; choose a random one");
		sa_key = 1;
	}
	if (!m_key && sm_key == 1 && sa_key == 1)
		return;
	g_string_append(keys, "# Management keys, imported from opensm.conf. Secret: keep this file out of Git.\n"
			      "version = 1\n");
	if (m_key)
		g_string_append_printf(keys, "m_key = " GUID_FORMAT "\n", m_key);
	g_string_append_printf(keys, "sm_key = " GUID_FORMAT "\nsa_key = " GUID_FORMAT "\n", sm_key, sa_key);
	yaml_scalar(g_string_append(out, "    key_file: "), site->inputs->key_file);
	g_string_append_c(out, '\n');
	if (m_key)
		g_string_append_printf(out, "    m_key_protection: %" PRIu64 "\n    m_key_lease: %" PRIu64 "s\n",
				       protection, lease);
}

static void format_allowed(struct site *site, GString *out)
{
	struct setting *setting = conf_take(site, "allowed_sm_guids");
	g_autoptr(GPtrArray) allowed = g_ptr_array_new();

	for (char *rest = setting ? arena_strdup(site->arena, setting->value) : NULL; rest;) {
		uint64_t guid = 0;

		if (!site_number(site_cut(&rest, ','), &guid)) {
			setting->handled = false;
			return;
		}
		if (!allowed->len)
			g_ptr_array_add(allowed, (char *)"self");
		if (guid)
			g_ptr_array_add(allowed, arena_printf(site->arena, GUID_FORMAT, guid));
	}
	site_format_list(out, 4, "allowed", allowed);
}

static void format_manager(struct site *site, GString *out, GString *keys)
{
	g_autoptr(GString) smp = g_string_new(NULL);

	format_plain(site, out, "    ", (struct plain){ "sm_priority", "priority", "", 1, 0, 15 });
	format_plain(site, out, "    ", (struct plain){ "sweep_interval", "sweep_interval", "s", 10, 1, DAY_S });
	format_allowed(site, out);
	format_keys(site, out, keys);
	format_plain(site, smp, "      ", (struct plain){ "max_wire_smps", "window", "", 4, 1, 4096 });
	format_plain(site, smp, "      ", (struct plain){ "transaction_timeout", "timeout", "ms", 200, 1, 60000 });
	format_plain(site, smp, "      ", (struct plain){ "transaction_retries", "retries", "", 3, 0, 100 });
	site_format_section(out, "    smp", smp);
	if (conf_flag(site, "consolidate_ipv6_snm_req"))
		g_string_append(out, "    sa: {consolidate_ipv6: true}\n");
}

static void format_prefix(struct site *site, GString *out)
{
	uint64_t prefix = 0;

	if (!conf_number(site, "subnet_prefix", UINT64_MAX, &prefix) || prefix == UINT64_C(0xfe80000000000000))
		return;
	if (prefix && prefix >> 56 != 0xff)
		g_string_append_printf(out, "  prefix: " GUID_FORMAT "\n", prefix);
	else
		diags_error(site->diags, conf_take(site, "subnet_prefix")->at,
			    "`subnet_prefix` is not a unicast prefix; give one such as 0xfe80000000000000");
}

void subnet_format(struct site *site, GString *out, GString *keys)
{
	g_autoptr(GString) subnet = g_string_new(NULL);
	g_autoptr(GString) manager = g_string_new(NULL);
	uint64_t lmc = 0, mtu = 0;

	format_prefix(site, subnet);
	if (conf_number(site, "lmc", 7, &lmc) && lmc)
		g_string_append_printf(subnet, "  lmc: %" PRIu64 "\n", lmc);
	site->lmc = (unsigned)lmc;
	if (conf_number(site, "max_neighbor_mtu", mtu_code(4096), &mtu) && mtu)
		g_string_append_printf(subnet, "  mtu: %u\n", mtu_bytes((unsigned)mtu));
	format_time(site, subnet, "subnet_timeout", "timeout", 18);
	format_time(site, subnet, "packet_life_time", "switch_lifetime", 18);
	format_time(site, subnet, "head_of_queue_lifetime", "queue_lifetime", 18);
	format_time(site, subnet, "leaf_head_of_queue_lifetime", "host_queue_lifetime", 16);
	format_enforcement(site, subnet);
	format_manager(site, manager, keys);
	site_format_section(subnet, "  manager", manager);
	lists_format_lids(site, subnet);
	site_format_section(out, "\nsubnet", subnet);
}

static const struct {
	const char *name;
	enum engine engine;
	bool adaptive;
} engines[] = {
	{ "minhop", ENGINE_MIN_HOP, false }, { "sssp", ENGINE_MIN_HOP, false },
	{ "updn", ENGINE_UP_DOWN, false },   { "dnup", ENGINE_UP_DOWN, false },
	{ "ar_updn", ENGINE_UP_DOWN, true }, { "ftree", ENGINE_FAT_TREE, false },
	{ "pqft", ENGINE_FAT_TREE, false },  { "ar_ftree", ENGINE_FAT_TREE, true },
	{ "lash", ENGINE_LAYERED, false },   { "dfsssp", ENGINE_LAYERED, false },
	{ "nue", ENGINE_LAYERED, false },    { "torus-2QoS", ENGINE_TORUS, false },
	{ "ar_torus", ENGINE_TORUS, true },  { "dor", ENGINE_AUTO, false },
	{ "ar_dor", ENGINE_AUTO, true },     { "dfp", ENGINE_DRAGONFLY, true },
	{ "dfp2", ENGINE_DRAGONFLY, true },
};

/* On one lane, which is its default, Nue's routes need no path SLs, and `up-down` can keep them all. */
static bool take_plain_nue(struct site *site, struct position at)
{
	struct setting *lanes = conf_take(site, "nue_max_num_vls");

	if (lanes && !g_str_equal(lanes->value, "1")) {
		lanes->handled = false;
		return false;
	}
	site->engine = ENGINE_UP_DOWN;
	diags_add(
		site->diags, SEVERITY_INFO, at,
		"`nue` on one lane becomes `up-down`, which keeps its routes; before a rebalance, consider `layered`");
	return true;
}

static bool take_engine(struct site *site, const char *name, struct position at)
{
	if (g_str_equal(name, "nue") && take_plain_nue(site, at))
		return true;
	for (size_t i = 0; i < G_N_ELEMENTS(engines); i++) {
		if (!g_str_equal(name, engines[i].name))
			continue;
		site->engine = engines[i].engine;
		if (engines[i].adaptive)
			diags_warning(site->diags, at,
				      "`%s` uses adaptive routing, which fabctl cannot provide; its `%s` routes are "
				      "static. To keep it, keep NVIDIA's manager and use `fabctl export opensm`",
				      name, engine_name(site->engine));
		return true;
	}
	diags_warning(site->diags, at, "the routing engine `%s` has no equivalent, and is not carried over", name);
	return false;
}

void routing_choose_engine(struct site *site)
{
	const struct setting *setting = conf_take(site, "routing_engine");
	g_auto(GStrv) names = g_strsplit_set(setting ? setting->value : "", ", \t", 0);
	bool chosen = false;

	for (char **name = names; *name; name++) {
		if (!**name || g_str_equal(*name, "no_fallback"))
			continue;
		if (chosen)
			diags_warning(
				site->diags, setting->at,
				"the fallback to `%s` is not carried over: fabctl refuses a fabric that its engine "
				"cannot route. For an engine that suits any fabric, set routing.engine to auto",
				*name);
		else
			chosen = take_engine(site, *name, setting->at);
	}
}

unsigned routing_sl_in_force(struct site *site, unsigned sl, struct position at)
{
	unsigned kept = site->engine == ENGINE_LAYERED ? 0 : site->engine == ENGINE_TORUS ? sl & SECOND_LEVEL_SL : sl;

	site->uses_second_level |= site->engine == ENGINE_TORUS && kept;
	if (kept != sl)
		diags_warning(site->diags, at,
			      "SL %u is imported as %u, since this routing engine chooses the SLs of paths itself; to "
			      "keep traffic apart, declare qos.classes after the takeover",
			      sl, kept);
	return kept;
}

void routing_format_classes(const struct site *site, GString *qos)
{
	if (site->uses_second_level && !site->limits_vls)
		g_string_append_printf(qos,
				       "  classes:\n    - {name: first, sl: 0, vl: 0}\n"
				       "    - {name: second, sl: %d, vl: %d}\n",
				       SECOND_LEVEL_SL, SECOND_LEVEL_VL);
}
