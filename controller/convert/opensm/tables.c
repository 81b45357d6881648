/* The qos_* settings of opensm.conf, as raw tables. */
#include "controller/convert/opensm/site.h"
#include "policies/qos.h"

enum {
	MOST_ENTRIES = 64,
	USUAL_ENTRIES = 8, /* what the arbitration tables of NVIDIA's and Mellanox's devices hold */
};

enum table { TABLE_SL2VL, TABLE_HIGH, TABLE_LOW, TABLE_HIGH_LIMIT, TABLE_COUNT };

/* Both files use these names. */
static const char *const table_names[TABLE_COUNT] = { "sl2vl", "vlarb_high", "vlarb_low", "high_limit" };
static const char *const built_in[TABLE_COUNT] = {
	"0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,7",
	"0:4,1:0,2:0,3:0,4:0,5:0,6:0,7:0,8:0,9:0,10:0,11:0,12:0,13:0,14:0",
	"0:0,1:4,2:4,3:4,4:4,5:4,6:4,7:4,8:4,9:4,10:4,11:4,12:4,13:4,14:4",
	"0",
};
static const char *const prefixes[PORT_TYPE_COUNT] = { "qos_ca", "qos_swe", "qos_sw0", "qos_rtr" };

/* OpenSM takes a number, or else 0, and then skips one character, whatever it is. */
static unsigned next_number(const char **text, bool *garbled)
{
	char *end = NULL;
	uint64_t value = g_ascii_strtoull(*text, &end, 0);

	*garbled |= **text && (end == *text || (*end && !strchr(",:", *end)));
	*text = *end ? end + 1 : end;
	return (unsigned)value;
}

static void note(struct site *site, const struct setting *setting, bool applies, const char *text)
{
	if (applies && setting->at.file)
		diags_warning(site->diags, setting->at, "`%s` %s", setting->name, text);
}

static void format_sl2vl(struct site *site, const struct setting *setting, unsigned vls, GString *out)
{
	const char *text = setting->value;
	bool garbled = false, is_short = false, wraps = false;

	for (unsigned sl = 0; sl < SL_COUNT; sl++) {
		is_short |= !*text;
		unsigned vl = next_number(&text, &garbled);

		garbled |= vl > VL_DROP;
		wraps |= vl >= vls && vl < VL_DROP;
		g_string_append_printf(out, "%s%u", sl ? ", " : "[",
				       vl % SL_COUNT == VL_DROP ? VL_DROP : vl % SL_COUNT % vls);
	}
	g_string_append_c(out, ']');
	note(site, setting, garbled || *text,
	     "is not a list of 16 VLs from 0 to 15; it is imported as OpenSM misreads it");
	note(site, setting, is_short, "has fewer than 16 VLs, so the other SLs use VL 0");
	note(site, setting, wraps, "names VLs beyond `max_op_vls`, which wrap round to lower ones");
}

static void format_vlarb(struct site *site, const struct setting *setting, unsigned room, unsigned vls, GString *out)
{
	struct vlarb_entry entries[MOST_ENTRIES];
	const char *text = setting->value;
	bool garbled = false, cut = false;
	unsigned count = 0;

	for (unsigned i = 0; i < MOST_ENTRIES; i++) {
		unsigned vl = next_number(&text, &garbled);
		unsigned weight = next_number(&text, &garbled);

		garbled |= vl >= VL_DROP || weight > UINT8_MAX;
		entries[i] = (struct vlarb_entry){ (uint8_t)(vl % VL_DROP % vls), (uint8_t)weight };
		cut |= i >= room && entries[i].weight;
		if (i < room && (entries[i].vl || entries[i].weight))
			count = i + 1;
	}
	g_string_append_c(out, '[');
	for (unsigned i = 0; i < count; i++)
		g_string_append_printf(out, "%s{vl: %u, weight: %u}",
				       !i      ? ""
				       : i % 4 ? ", "
					       : ",\n        ",
				       entries[i].vl, entries[i].weight);
	g_string_append_c(out, ']');
	note(site, setting, garbled,
	     "is not a list of VL:WEIGHT, with VLs to 14 and weights to 255; it is imported as OpenSM misreads it");
	note(site, setting, cut,
	     arena_printf(site->arena,
			  "is longer than the %u entries that %s hold; OpenSM drops the rest, as does the import", room,
			  site->inputs->fabric ? "these ports" : "most devices"));
}

/* The shortest table among the ports of a type. */
static unsigned room_in(const struct fabric *fabric, enum port_type type, enum table table)
{
	unsigned least = 0;

	for (uint32_t p = 0; fabric && p < fabric->ports.count; p++) {
		unsigned room = port_get(fabric, p, table == TABLE_HIGH ? PI_VLARB_HIGH_CAP : PI_VLARB_LOW_CAP);

		if (room && (!least || room < least) && fabric_port(fabric, p)->peer != NONE &&
		    port_type_of(fabric, p) == type)
			least = room;
	}
	return least ? least : USUAL_ENTRIES;
}

static struct setting *find_setting(struct site *site, const char *prefix, enum table table)
{
	struct setting *setting = conf_take(site, arena_printf(site->arena, "%s_%s", prefix, table_names[table]));
	uint64_t limit = 0;

	if (!setting || table != TABLE_HIGH_LIMIT)
		return setting;
	if (g_str_equal(setting->value, "-1"))
		return NULL;
	if (conf_number(site, setting->name, UINT8_MAX, &limit))
		setting->value = arena_printf(site->arena, "%" PRIu64, limit);
	else
		setting->value = "-1";
	return *setting->value == '-' ? NULL : setting;
}

static const char *format_table(struct site *site, struct setting *setting, enum port_type type, enum table table,
				unsigned vls)
{
	g_autoptr(GString) out = g_string_new(NULL);

	if (table == TABLE_SL2VL)
		format_sl2vl(site, setting, vls, out);
	else if (table == TABLE_HIGH_LIMIT)
		g_string_append(out, setting->value);
	else
		format_vlarb(site, setting, room_in(site->inputs->fabric, type, table), vls, out);
	/* Several types may share a setting, which is warned of only once. */
	setting->at.file = NULL;
	return arena_printf(site->arena, "      %s: %s\n", table_names[table], out->str);
}

static bool routes_by_lanes(const struct site *site)
{
	return site->engine == ENGINE_LAYERED || site->engine == ENGINE_TORUS || site->engine == ENGINE_DRAGONFLY;
}

static void warn_unused(struct site *site, const struct setting *setting)
{
	if (setting)
		note(site, setting, true,
		     site->qos
			     ? "is not carried over, since this routing engine lays out the lanes itself"
			     : "is not in force, and is not imported, since QoS is off; if OpenSM is started with -Q, "
			       "import with --qos");
}

/* The usual table goes under `default`, and any other under its type. */
static void add_table(struct site *site, enum table table, unsigned vls, GString *common, GString **own)
{
	struct setting fallback = { .value = built_in[table] };
	struct setting *generic = find_setting(site, "qos", table);
	const char *texts[PORT_TYPE_COUNT];
	bool used = site->qos && !routes_by_lanes(site);

	if (!used)
		warn_unused(site, generic);
	for (enum port_type type = 0; type < PORT_TYPE_COUNT; type++) {
		struct setting *special = find_setting(site, prefixes[type], table);

		if (used)
			texts[type] = format_table(site,
						   special   ? special
						   : generic ? generic
							     : &fallback,
						   type, table, vls);
		else
			warn_unused(site, special);
	}
	if (!used)
		return;
	const char *usual =
		texts[g_str_equal(texts[PORT_TYPE_SWITCH], texts[PORT_TYPE_HOST]) ? PORT_TYPE_HOST : PORT_TYPE_ROUTER];

	g_string_append(common, usual);
	for (enum port_type type = 0; type < PORT_TYPE_COUNT; type++)
		if (!g_str_equal(texts[type], usual))
			g_string_append(own[type], texts[type]);
}

static unsigned format_vls(struct site *site, GString *qos)
{
	uint64_t code = vl_code(VL_DROP);

	for (size_t i = 0; i <= PORT_TYPE_COUNT; i++) {
		const struct setting *setting =
			conf_take(site, arena_printf(site->arena, "%s_max_vls", i ? prefixes[i - 1] : "qos"));

		if (setting)
			note(site, setting, !g_str_equal(setting->value, "0"),
			     "has no effect on ports, and is not imported; `max_op_vls` is what limits the lanes");
	}
	conf_number(site, "max_op_vls", UINT8_MAX, &code);
	if (!code || code >= vl_code(VL_DROP))
		return VL_DROP;
	site->limits_vls = true;
	g_string_append_printf(qos, "  vls: %u\n", vl_count((unsigned)code));
	return vl_count((unsigned)code);
}

void tables_format(struct site *site, GString *qos)
{
	g_autoptr(GString) common = g_string_new(NULL);
	GString *own[PORT_TYPE_COUNT];
	unsigned vls = format_vls(site, qos);

	for (enum port_type type = 0; type < PORT_TYPE_COUNT; type++)
		own[type] = g_string_new(NULL);
	for (enum table table = 0; table < TABLE_COUNT; table++)
		add_table(site, table, vls, common, own);
	site_format_section(qos, "  tables:\n    default", common);
	for (enum port_type type = 0; type < PORT_TYPE_COUNT; type++) {
		site_format_section(qos, arena_printf(site->arena, "    %s", port_type_name(type)), own[type]);
		g_string_free(own[type], TRUE);
	}
}
