/* opensm.conf as a list of settings, and the account of those that are left behind. */
#include "controller/convert/netlist/yaml.h"
#include "controller/convert/opensm/site.h"
#include "schema/base/text.h"

/* The settings of OpenSM 3.3.23 that fabric.yaml may have no key for, by their default. */
static const struct {
	const char *value, *names;
} defaults[] = {
	{ "FALSE",
	  " lmc_esp0 allow_both_pkeys reassign_lids force_heavy_sweep port_profile_switch_nodes avoid_throttled_links"
	  " connect_roots use_ucast_cache quasi_ftree_indexing do_mesh_analysis nue_include_switches port_shifting"
	  " guid_routing_order_no_scatter sa_db_dump ignore_other_sm honor_guid2lid_file single_thread daemon"
	  " sm_inactive babbling_port_policy drop_event_subscriptions use_original_extended_sa_rates_only"
	  " use_optimized_slvl perfmgr perfmgr_ignore_cas perfmgr_xmit_wait_log force_log_flush enable_quirks"
	  " no_clients_rereg disable_multicast suppress_sl2vl_mad_status_errors congestion_control " },
	{ "TRUE", " m_key_lookup use_mfttop keep_pkey_indexes sweep_on_trap ipoib_mcgroup_creation_validation"
		  " mcgroup_join_validation fsync_high_avail_files perfmgr_redir perfmgr_rm_nodes perfmgr_log_errors"
		  " perfmgr_query_cpi accum_log_file exit_on_fatal " },
	{ "(null)", " port_prof_ignore_file hop_weights_file port_search_ordering_file lid_matrix_dump_file lfts_file"
		    " cn_guid_file io_guid_file ids_guid_file guid_routing_order_file sa_db_file event_db_dump_file"
		    " event_plugin_name event_plugin_options cc_cct log_prefix " },
	{ "0", " guid sm_sl sm_assigned_guid max_reverse_hops lash_start_vl scatter_ports log_max_size cc_key"
	       " cc_sw_cong_setting_control_map cc_sw_cong_setting_victim_mask cc_sw_cong_setting_credit_mask"
	       " cc_sw_cong_setting_threshold cc_sw_cong_setting_packet_size cc_sw_cong_setting_marking_rate"
	       " cc_sw_cong_setting_credit_starvation_threshold cc_ca_cong_setting_port_control"
	       " cc_ca_cong_setting_control_map " },
	{ "0 0", " cc_ca_cong_setting_ccti_timer cc_ca_cong_setting_ccti_increase cc_ca_cong_setting_trigger_threshold"
		 " cc_ca_cong_setting_ccti_min " },
	{ "0:0", " cc_sw_cong_setting_credit_starvation_return_delay " },
	{ "1", " fdr10 nue_max_num_vls " },
	{ "3", " log_flags " },
	{ "4", " polling_retry_number max_wire_smps2 " },
	{ "7", " vl_stall_count leaf_vl_stall_count " },
	{ "8", " local_phy_errors_threshold overrun_errors_threshold " },
	{ "10", " sweep_interval " },
	{ "15", " force_link_speed " },
	{ "31", " force_link_speed_ext " },
	{ "180", " perfmgr_sweep_time_s " },
	{ "255", " force_link_width " },
	{ "500", " long_transaction_timeout perfmgr_max_outstanding_queries cc_max_outstanding_mads " },
	{ "10000", " sminfo_polling_timeout max_msg_fifo_timeout console_port " },
	{ "65535", " perfmgr_xmit_wait_threshold " },
	{ "600000", " max_smps_timeout " },
	{ "off", " console " },
	{ "/etc/opensm/torus-2QoS.conf", " torus_config " },
	{ "/etc/opensm/per-module-logging.conf", " per_module_logging_file " },
	{ "/etc/opensm/prefix-routes.conf", " prefix_routes_file " },
	{ "/var/log/opensm.log", " log_file " },
	{ "/var/log/", " dump_files_dir " },
};

/* Settings of NVIDIA's manager that turn on what fabctl cannot provide. */
static const struct {
	const char *name, *value, *feature;
} vendor_features[] = {
	{ "sharp_enabled", "2", "SHARP" },
	{ "virt_enabled", "2", "virtual ports (SR-IOV on ConnectX-4 and later)" },
	{ "m_key_per_port", "TRUE", "per-port M_Keys of the vendor's own derivation" },
	{ "tenants_policy_enabled", "TRUE", "the vendor's tenant policy" },
};

static char *unquoted(char *value)
{
	size_t length = strlen(g_strstrip(value));

	if (length < 2 || (*value != '"' && *value != '\'') || value[length - 1] != *value)
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

/* A stray word may be a secret, so only what looks like a setting's name is ever shown. */
static bool is_name(const char *text, size_t length)
{
	return g_ascii_isalpha(*text) && strspn(text, G_CSET_DIGITS "abcdefABCDEF") < length &&
	       strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-") >= length;
}

static void read_line(struct site *site, char *line, struct position at)
{
	size_t length = strcspn(line, " \t=");

	if (!is_name(line, length)) {
		diags_warning(site->diags, at, "this is not a setting, and OpenSM ignores it; write `NAME VALUE`");
		return;
	}
	const char *name = arena_printf(site->arena, "%.*s", (int)length, line);
	char *value = unquoted(line + length);

	if (*value == '=') {
		site->misnames_partitions |= g_str_equal(name, "partition_config_file");
		diags_warning(site->diags, at,
			      "OpenSM does not understand `%s=VALUE`, so this line is not in force and is not "
			      "imported; if it is wanted, write `%s VALUE`",
			      name, name);
		return;
	}
	size_t earlier = GPOINTER_TO_SIZE(g_hash_table_lookup(site->setting_by_name, name));

	/* The congestion settings have a line for each SL. */
	if (earlier && !g_str_has_prefix(name, "cc_ca_")) {
		struct setting *replaced = &site->settings.items[earlier - 1];

		replaced->handled = true;
		if (!g_str_equal(replaced->value, value))
			diags_warning(site->diags, at, "`%s` is also set on line %u; the later one counts", name,
				      replaced->at.line);
	}
	vec_push(&site->settings, (struct setting){ name, value, at, false });
	g_hash_table_insert(site->setting_by_name, (char *)name, GSIZE_TO_POINTER(site->settings.count));
}

void conf_read(struct site *site)
{
	site->setting_by_name = g_hash_table_new(g_str_hash, g_str_equal);
	for (size_t i = 0; site->lines[OPENSM_CONF][i]; i++)
		if (*site->lines[OPENSM_CONF][i])
			read_line(site, site->lines[OPENSM_CONF][i], site_position(site, OPENSM_CONF, i));
}

struct setting *conf_take(struct site *site, const char *name)
{
	size_t found = GPOINTER_TO_SIZE(g_hash_table_lookup(site->setting_by_name, name));
	struct setting *setting = found ? &site->settings.items[found - 1] : NULL;

	if (!setting)
		return NULL;
	setting->handled = true;
	return *setting->value && !g_str_equal(setting->value, "(null)") ? setting : NULL;
}

static bool is_secret(const char *name)
{
	static const char *const parts[] = { "key", "seed", "pass", "secret", "token", "options" };
	g_autofree char *lower = g_ascii_strdown(name, -1);

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		if (strstr(lower, parts[i]))
			return true;
	return false;
}

bool conf_number(struct site *site, const char *name, uint64_t max, uint64_t *value)
{
	const struct setting *setting = conf_take(site, name);
	uint64_t number = 0;

	if (!setting)
		return false;
	if (!site_number(setting->value, &number) || number > max) {
		/* To carry on without a key would lock fabctl out, or unlock the fabric. */
		diags_add(site->diags, g_str_has_suffix(name, "_key") ? SEVERITY_ERROR : SEVERITY_WARNING, setting->at,
			  "`%s` is not a number from 0 to %#" PRIx64 ", so it cannot be imported; correct it", name,
			  max);
		return false;
	}
	if (number > 7 && setting->value[0] == '0' && g_ascii_isdigit(setting->value[1]))
		diags_warning(
			site->diags, setting->at,
			"`%s` starts with 0, so it is read as octal, as OpenSM reads it; write 0x for hexadecimal",
			name);
	*value = number;
	return true;
}

bool conf_flag(struct site *site, const char *name)
{
	const struct setting *setting = conf_take(site, name);
	bool on = setting && g_str_equal(setting->value, "TRUE");

	if (setting && !on && g_ascii_strcasecmp(setting->value, "FALSE"))
		diags_warning(site->diags, setting->at,
			      "`%s %s` means off, since only TRUE in capitals is true to OpenSM; if it should be on, "
			      "correct it and import again",
			      name, setting->value);
	return on;
}

static const char *default_of(const char *name)
{
	g_autofree char *word = g_strdup_printf(" %s ", name);

	for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++)
		if (strstr(defaults[i].names, word))
			return defaults[i].value;
	return NULL;
}

static bool is_default(const struct setting *setting, const char *usual)
{
	uint64_t a = 0, b = 0;
	g_autofree char *red_hat = g_str_has_prefix(setting->value, "/etc/rdma/")
					   ? g_strconcat("/etc/opensm/", setting->value + strlen("/etc/rdma/"), NULL)
					   : NULL;

	return g_str_equal(red_hat ? red_hat : setting->value, usual) ||
	       (site_number(setting->value, &a) && site_number(usual, &b) && a == b);
}

static const char *feature_of(const struct setting *setting)
{
	for (size_t i = 0; i < G_N_ELEMENTS(vendor_features); i++)
		if (g_str_equal(setting->name, vendor_features[i].name) &&
		    g_str_equal(setting->value, vendor_features[i].value))
			return vendor_features[i].feature;
	return NULL;
}

void conf_list_rest(struct site *site, GString *out)
{
	g_autoptr(GString) changed = g_string_new(NULL);
	g_autoptr(GString) foreign = g_string_new(NULL);

	vec_each(setting, &site->settings) {
		const char *usual = default_of(setting->name);
		const char *shown = is_secret(setting->name)
					    ? setting->name
					    : arena_printf(site->arena, "%s %s", setting->name, setting->value);

		if (setting->handled || (usual && is_default(setting, usual)))
			continue;
		yaml_comment(usual ? changed : foreign, 0, "  %s", shown);
		if (feature_of(setting))
			diags_warning(site->diags, setting->at,
				      "`%s` turns on %s, which fabctl cannot provide; if that is in use, keep NVIDIA's "
				      "manager and use `fabctl export opensm`",
				      shown, feature_of(setting));
		else if (usual)
			diags_warning(site->diags, setting->at,
				      "`%s` differs from the default, and is not carried over", shown);
		else
			diags_add(site->diags, SEVERITY_INFO, setting->at,
				  "`%s` is not a setting of OpenSM 3.3, and is not carried over", shown);
	}
	site_format_section(out, "\n# Not carried over, though they differ from OpenSM's defaults", changed);
	site_format_section(out, "\n# Not carried over, and unknown to OpenSM 3.3 (NVIDIA's own, or misspelt)",
			    foreign);
}
