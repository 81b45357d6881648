#include "policies/qos_lanes.h"

#include "schema/base/text.h"
#include "schema/spec/ranges.h"

/* What the file and the links leave to share out. */
struct supply {
	uint16_t class_sls, class_vls; /* sets */
	unsigned vls;
	uint32_t narrowest; /* the port that limits them, or NONE if the file does */
};

static bool has_raw_tables(const struct spec_qos *qos)
{
	for (const struct spec_qos_tables *raw = qos->tables; raw < qos->tables + PORT_TYPE_COUNT; raw++)
		if (raw->has_sl2vl || raw->has_vlarb_low || raw->has_vlarb_high)
			return true;
	return false;
}

bool qos_grants_lanes(const struct spec *spec)
{
	enum engine engine = spec->routing.engine;
	bool asks = engine == ENGINE_LAYERED || engine == ENGINE_TORUS || engine == ENGINE_DRAGONFLY;

	return !has_raw_tables(&spec->qos) && (asks || (engine == ENGINE_AUTO && (spec->qos.vls || spec->routing.vls)));
}

/* SL 0 is the manager's, whatever the file says. An SL of no class travels on VL 0. */
static void find_classes(const struct spec *spec, struct supply *supply)
{
	unsigned sls = 1, vls = 0, declared = 0;

	vec_each(class, &spec->qos.classes) {
		declared |= 1U << class->sl;
		vls |= 1U << class->vl;
	}
	vec_each(rule, &spec->qos.rules)
		sls |= 1U << rule->sl;
	vec_each(partition, &spec->partitions) {
		sls |= 1U << partition->settings.sl;
		vec_each(group, &partition->multicast)
			sls |= 1U << group->settings.sl;
	}
	/* All that a client may choose, so that its choice moves no route. */
	vec_each(delegation, &spec->delegations)
		sls |= delegation->sls;
	supply->class_sls = (uint16_t)(sls | declared);
	supply->class_vls = (uint16_t)(vls | 1);
}

static struct supply supply_of_file(const struct spec *spec)
{
	struct supply supply = { .vls = spec->qos.vls ? spec->qos.vls : VL_DROP, .narrowest = NONE };

	find_classes(spec, &supply);
	return supply;
}

uint16_t qos_class_sls(const struct spec *spec)
{
	return supply_of_file(spec).class_sls;
}

static struct supply find_supply(const struct scope *scope)
{
	const struct fabric *fabric = scope->fabric;
	struct supply supply = supply_of_file(scope->spec);

	for (uint32_t port = 0; qos_grants_lanes(scope->spec) && port < fabric->ports.count; port++) {
		if (!port_is_isl(fabric, port) || scope->identity->use[port] >= USE_ISOLATED)
			continue;
		unsigned vls = MAX(vl_count(port_get(fabric, port, PI_VL_CAP)), 1);

		if (vls < supply.vls) {
			supply.vls = vls;
			supply.narrowest = port;
		}
	}
	return supply;
}

static unsigned members(unsigned set)
{
	return (unsigned)__builtin_popcount(set);
}

/* Classes that wrap round onto each other's VL, on a link that lacks theirs, can have no lanes. */
static struct lane_budget budget_of(const struct spec *spec, const struct supply *supply)
{
	if (!qos_grants_lanes(spec) || supply->class_vls >> supply->vls)
		return (struct lane_budget){ 1, 1 };
	unsigned vls = supply->vls / members(supply->class_vls);

	if (spec->routing.vls)
		vls = MIN(vls, spec->routing.vls);
	return (struct lane_budget){ vls > 1 ? SL_COUNT / members(supply->class_sls) : 1, vls };
}

struct lane_budget qos_lane_budget(const struct scope *scope)
{
	struct supply supply = find_supply(scope);

	return budget_of(scope->spec, &supply);
}

bool qos_link_limits_lanes(const struct scope *scope)
{
	struct supply granted = supply_of_file(scope->spec);

	return qos_lane_budget(scope).vls < budget_of(scope->spec, &granted).vls;
}

const char *qos_explain_budget(struct arena *arena, const struct scope *scope)
{
	const struct spec *spec = scope->spec;
	struct supply supply = find_supply(scope);
	unsigned sl_classes = members(supply.class_sls), vl_classes = members(supply.class_vls);
	const char *source = spec->qos.vls ? "qos.vls" : "all that there are", *cap = "";

	if (has_raw_tables(&spec->qos))
		return "the raw tables under qos.tables leave it one of each (classes would share them out)";
	if (!qos_grants_lanes(spec))
		return "the file grants one of each (qos.vls grants more)";
	if (supply.narrowest != NONE)
		source = arena_printf(arena, "all that %s runs", port_name(arena, scope, supply.narrowest));
	if (supply.class_vls >> supply.vls)
		return arena_printf(arena, "a class is on VL %d, beyond the %u VL%s (%s), which leaves one of each",
				    g_bit_nth_msf(supply.class_vls, -1), supply.vls, text_plural(supply.vls), source);
	if (spec->routing.vls)
		cap = arena_printf(arena, ", and routing.vls allows %u", spec->routing.vls);
	return arena_printf(arena, "there are 16 SLs / %u in use = %u, and %u VL%s (%s) / %u in use = %u%s", sl_classes,
			    SL_COUNT / sl_classes, supply.vls, text_plural(supply.vls), source, vl_classes,
			    supply.vls / vl_classes, cap);
}

static void allot(uint8_t shares[SL_COUNT][SL_COUNT], unsigned classes, unsigned count)
{
	unsigned taken = classes;

	for (unsigned first = 0; first < SL_COUNT; first++) {
		memset(shares[first], (int)first, SL_COUNT);
		for (unsigned lane = 1; classes >> first & 1 && lane < count; lane++) {
			shares[first][lane] = (uint8_t)__builtin_ctz(~taken);
			taken |= taken + 1;
		}
	}
}

struct lane_shares lane_shares_allot(const struct scope *scope, const struct lanes *lanes)
{
	struct supply supply;
	struct lane_shares shares = { 0 };

	find_classes(scope->spec, &supply);
	shares.class_sls = supply.class_sls;
	allot(shares.sl, supply.class_sls, lanes->sl_count);
	allot(shares.vl, supply.class_vls, lanes->vl_count);
	for (unsigned first = 0; first < SL_COUNT; first++)
		for (unsigned lane = 0; supply.class_sls >> first & 1 && lane < lanes->sl_count; lane++)
			shares.lane[shares.sl[first][lane]] = (uint8_t)lane;
	vec_each(class, &scope->spec->qos.classes)
		for (unsigned lane = 0; lane < lanes->sl_count; lane++)
			shares.first_vl[shares.sl[class->sl][lane]] = class->vl;
	return shares;
}

struct lane_budget qos_unshifted_lanes(const struct scope *scope, struct lane_budget granted)
{
	const struct lanes all = { .sl_count = (uint8_t)granted.sls, .vl_count = (uint8_t)granted.vls };
	const struct lane_shares shares = lane_shares_allot(scope, &all);
	struct lane_budget budget = { 0 };

	while (budget.sls < all.sl_count && shares.sl[0][budget.sls] == budget.sls)
		budget.sls++;
	while (budget.vls < all.vl_count && shares.vl[0][budget.vls] == budget.vls)
		budget.vls++;
	return budget;
}

bool lane_shares_move(uint16_t before, uint16_t now, unsigned sl_count)
{
	uint8_t old[SL_COUNT][SL_COUNT], new[SL_COUNT][SL_COUNT];

	if (members(before) * sl_count > SL_COUNT)
		return true;
	allot(old, before, sl_count);
	allot(new, now, sl_count);
	for (unsigned first = 0; first < SL_COUNT; first++)
		if (before >> first & 1 && memcmp(old[first], new[first], sl_count) != 0)
			return true;
	return false;
}

/* "SLs 0, 2-8": the numbers are in the order of the lanes. */
static void append_numbers(GString *text, const char *noun, const uint8_t *numbers, unsigned count)
{
	g_string_append_printf(text, "%s%s ", noun, text_plural(count));
	ranges_append_runs(text, numbers, count, ", ");
}

void lane_shares_report(const struct lane_shares *shares, const struct spec *spec, const struct lanes *lanes,
			struct findings *findings)
{
	for (unsigned sl = 0; sl < SL_COUNT; sl++) {
		if (!(shares->class_sls >> sl & 1))
			continue;
		g_autoptr(GString) text = g_string_new(NULL);

		vec_each(class, &spec->qos.classes)
			if (class->sl == sl)
				g_string_printf(text, "the class %s travels on ", class->name);
		if (!text->len && shares->class_sls == 1)
			g_string_assign(text, "all traffic travels on ");
		else if (!text->len)
			g_string_printf(text, "traffic that is given SL %u travels on ", sl);
		append_numbers(text, "SL", shares->sl[sl], lanes->sl_count);
		g_string_append(text, " and ");
		append_numbers(text, "VL", shares->vl[shares->first_vl[sl]], lanes->vl_count);
		findings_add(findings,
			     (struct finding){ .kind = FINDING_QOS,
					       .severity = SEVERITY_INFO,
					       .subject = "lanes",
					       .at = spec->qos.at },
			     "%s", text->str);
	}
}
