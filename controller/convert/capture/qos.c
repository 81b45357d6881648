/* The `qos` section: classes where they compile to just what the devices hold, else the raw tables. */
#include "policies/qos.h"
#include "controller/convert/capture/sections.h"

enum part { PART_SL2VL, PART_HIGH, PART_LOW, PART_LIMIT, PART_COUNT };
enum { ENTRIES_PER_LINE = 4 };

/* One part of a port's QoS. A map has only VLs, and the limit is a lone weight. Idle entries at the end are cut. */
struct table {
	bool known;
	unsigned count;
	struct vlarb_entry entries[VLARB_MAX_ENTRIES];
};

struct survey {
	const struct capture *capture;
	unsigned vls;
	/* Each type's own tables are known only where the common ones do not fit it. */
	struct table common[PART_COUNT], own[PORT_TYPE_COUNT][PART_COUNT];
};

static const char *const part_keys[PART_COUNT] = { "sl2vl", "vlarb_high", "vlarb_low", "high_limit" };

static unsigned lanes(const struct fabric *fabric, uint32_t port)
{
	return MAX(vl_count(port_get(fabric, port, PI_OPERATIONAL_VLS)), 1);
}

static void read_arbitration(const struct fabric *fabric, uint32_t port, bool high, struct table *table)
{
	unsigned capacity = MIN(port_get(fabric, port, high ? PI_VLARB_HIGH_CAP : PI_VLARB_LOW_CAP), VLARB_MAX_ENTRIES);

	table->known = capacity;
	for (unsigned i = 0; i < capacity; i++) {
		const uint8_t *entry =
			fabric_port(fabric, port)->vlarb[2 * high + i / VLARB_BLOCK_SIZE] + 2 * (i % VLARB_BLOCK_SIZE);

		if (entry[1]) {
			table->entries[i] = (struct vlarb_entry){ entry[0] & 0xf, entry[1] };
			table->count = i + 1;
		}
	}
}

static struct table read_table(const struct fabric *fabric, uint32_t p, enum part part)
{
	const struct port *port = fabric_port(fabric, p);
	struct table table = { 0 };

	if (port->number && !link_is_configured(fabric, p))
		return table;
	if (part == PART_SL2VL && port->sl2vl) {
		/* For a switch's external port, the map for packets that come in by another. */
		unsigned in = port_on_switch(fabric, p) && port->number > 1;

		table = (struct table){ .known = true, .count = SL_COUNT };
		for (unsigned sl = 0; sl < SL_COUNT; sl++)
			table.entries[sl].vl = (uint8_t)field_get(port->sl2vl[MIN(in, port_sl2vl_count(fabric, p) - 1)],
								  sl2vl_entry(sl));
	} else if (part == PART_LIMIT && port->vlarb) {
		table = (struct table){ true, 1, { { 0, (uint8_t)port_get(fabric, p, PI_VL_HIGH_LIMIT) } } };
	} else if (part != PART_SL2VL && port->vlarb) {
		read_arbitration(fabric, p, part == PART_HIGH, &table);
	}
	return table;
}

/* Whether `held` is what a port with so many lanes would be given for `wanted`. */
static bool fits(const struct table *wanted, const struct table *held, unsigned vls)
{
	for (unsigned i = 0; i < wanted->count; i++) {
		struct vlarb_entry entry = wanted->entries[i];

		if (entry.weight != held->entries[i].weight ||
		    held->entries[i].vl != (entry.vl == VL_DROP ? VL_DROP : entry.vl % vls))
			return false;
	}
	return wanted->count == held->count;
}

static uint64_t fingerprint(const struct table *table)
{
	uint64_t sum = 0;

	for (unsigned i = 0; i < table->count; i++)
		sum = (sum + table->entries[i].vl * 256U + table->entries[i].weight + 1) * UINT64_C(0x9e3779b97f4a7c15);
	return sum;
}

static size_t count_fitting(const struct fabric *fabric, enum port_type type, enum part part,
			    const struct table *wanted)
{
	size_t count = 0;

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (port_type_of(fabric, p) != type)
			continue;
		struct table held = read_table(fabric, p, part);

		count += held.known && fits(wanted, &held, lanes(fabric, p));
	}
	return count;
}

/* The commonest table among the ports with the most lanes, since the others hold it folded. */
static struct table elect(const struct fabric *fabric, enum port_type type, enum part part, size_t *holders)
{
	g_auto(tally_t) tally = { 0 };
	unsigned most = 0;

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (port_type_of(fabric, p) != type)
			continue;
		struct table held = read_table(fabric, p, part);

		*holders += held.known;
		if (!held.known || lanes(fabric, p) < most)
			continue;
		if (lanes(fabric, p) > most) {
			tally_clear(&tally);
			tally = (struct tally){ 0 };
			most = lanes(fabric, p);
		}
		tally_add(&tally, fingerprint(&held), p);
	}
	return tally.total ? read_table(fabric, tally.port, part) : (struct table){ 0 };
}

static void survey_part(struct survey *s, enum part part, struct findings *findings)
{
	static const enum port_type order[] = { PORT_TYPE_SWITCH, PORT_TYPE_HOST, PORT_TYPE_ROUTER,
						PORT_TYPE_SWITCH_PORT0 };
	struct capture capture = *s->capture;

	capture.findings = findings;
	for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
		size_t holders = 0;
		struct table table = elect(capture.fabric, order[i], part, &holders);

		if (!table.known)
			continue;
		size_t fitting = count_fitting(capture.fabric, order[i], part, &table);

		if (!s->common[part].known)
			s->common[part] = table;
		else if (count_fitting(capture.fabric, order[i], part, &s->common[part]) < MAX(fitting, 1))
			s->own[order[i]][part] = table;
		capture_dissent(
			&capture, FINDING_QOS,
			arena_printf(capture.arena, "qos.tables.%s.%s", port_type_name(order[i]), part_keys[part]),
			fitting, holders);
	}
}

/* Devices start with every SL on VL 0, or the SLs dealt round the lanes, and with equal weights. */
static bool is_untouched(const struct table *table, enum part part)
{
	unsigned period = 1;
	unsigned weight = 0;

	while (period < table->count && table->entries[period].vl == period)
		period++;
	for (unsigned i = 0; i < table->count; i++) {
		const struct vlarb_entry *entry = &table->entries[i];

		if (part == PART_SL2VL && i < SL_COUNT - 1 && entry->vl != i % period)
			return false;
		if (entry->weight && weight && entry->weight != weight)
			return false;
		weight = MAX(weight, entry->weight);
	}
	return true;
}

static bool has_own(const struct survey *s, enum port_type type)
{
	for (enum part part = 0; part < PART_COUNT; part++)
		if (s->own[type][part].known)
			return true;
	return false;
}

static bool is_configured(const struct survey *s)
{
	bool configured = false;

	for (enum part part = 0; part < PART_COUNT; part++) {
		configured |= !is_untouched(&s->common[part], part);
		for (enum port_type type = 0; type < PORT_TYPE_COUNT; type++)
			configured |= !is_untouched(&s->own[type][part], part);
	}
	return configured;
}

static void format_table(GString *out, const struct table *table, enum part part)
{
	g_string_append_printf(out, "      %s: ", part_keys[part]);
	if (part == PART_LIMIT) {
		g_string_append_printf(out, "%u\n", table->entries->weight);
		return;
	}
	g_string_append_c(out, '[');
	for (unsigned i = 0; i < table->count; i++) {
		const struct vlarb_entry *entry = &table->entries[i];

		if (part == PART_SL2VL)
			g_string_append_printf(out, "%s%u", i ? ", " : "", entry->vl);
		else
			g_string_append_printf(out, "%s{vl: %u, weight: %u}",
					       i % ENTRIES_PER_LINE ? ", "
					       : i                  ? ",\n        "
								    : "",
					       entry->vl, entry->weight);
	}
	g_string_append(out, "]\n");
}

static void format_tables(GString *out, const char *key, const struct table *tables)
{
	g_string_append_printf(out, "    %s:\n", key);
	for (enum part part = 0; part < PART_COUNT; part++)
		if (tables[part].known)
			format_table(out, &tables[part], part);
}

/* Succeeds if each lane in use has one arbitration entry and, but for VL 0, one SL. */
static bool format_classes(const struct survey *s, GString *out)
{
	const struct table *map = &s->common[PART_SL2VL];
	unsigned first_sl[SL_COUNT] = { 0 };
	unsigned unserved = 0; /* a bit for each VL */

	for (unsigned sl = map->count; sl-- > 0;) {
		unsigned vl = map->entries[sl].vl;

		if (vl >= s->vls || (vl && unserved & 1U << vl))
			return false;
		unserved |= 1U << vl;
		first_sl[vl] = sl;
	}
	if (s->common[PART_LIMIT].entries->weight)
		g_string_append_printf(out, "  high_limit: %u\n", s->common[PART_LIMIT].entries->weight);
	g_string_append(out, "  classes:\n");
	for (enum part part = PART_HIGH; part <= PART_LOW; part++)
		for (unsigned i = 0; i < s->common[part].count; i++) {
			struct vlarb_entry entry = s->common[part].entries[i];

			if (!entry.weight || !(unserved & 1U << entry.vl))
				return false;
			unserved &= ~(1U << entry.vl);
			g_string_append_printf(out, "    - {name: sl%u, sl: %u, vl: %u, weight: %u%s}\n",
					       first_sl[entry.vl], first_sl[entry.vl], entry.vl, entry.weight,
					       part == PART_HIGH ? ", priority: high" : "");
		}
	return map->known && !unserved;
}

static void format_survey(const struct survey *s, GString *out)
{
	g_autoptr(GString) classes = g_string_new(NULL);
	g_autoptr(GString) tables = g_string_new(NULL);

	if (format_classes(s, classes))
		g_string_append(out, classes->str);
	else
		format_tables(tables, "default", s->common);
	for (enum port_type type = 0; type < PORT_TYPE_COUNT; type++)
		if (has_own(s, type))
			format_tables(tables, port_type_name(type), s->own[type]);
	if (tables->len)
		g_string_append_printf(out, "  tables:\n%s", tables->str);
}

void capture_qos(const struct capture *capture)
{
	const struct fabric *fabric = capture->fabric;
	struct survey survey = { .capture = capture };
	g_auto(findings_t) dissent = { 0 };
	unsigned offered = 0;

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (!link_is_configured(fabric, p))
			continue;
		survey.vls = MAX(survey.vls, lanes(fabric, p));
		offered = MAX(offered, vl_count(MIN(port_get(fabric, p, PI_VL_CAP),
						    port_get(fabric, fabric_port(fabric, p)->peer, PI_VL_CAP))));
	}
	for (enum part part = 0; survey.vls && part < PART_COUNT; part++)
		survey_part(&survey, part, &dissent);
	bool configured = is_configured(&survey);

	if (configured || survey.vls < offered)
		g_string_append_printf(capture->out, "\nqos:\n  vls: %u\n", survey.vls);
	if (configured) {
		format_survey(&survey, capture->out);
		findings_append(capture->findings, &dissent);
	}
}
