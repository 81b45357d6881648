#include "policies/cabling/cabling.h"

#include "policies/cabling/check.h"
#include "schema/base/bitset.h"
#include "schema/base/text.h"

enum { NOTICE_DAYS = 3 };

const char *check_place(const struct check *check, uint32_t port)
{
	const struct port *place = fabric_port(check->fabric, port);
	const char *name = check->identity->name[place->node];
	const char *label = port_label_and_cable(check->arena, check->fabric, port);

	if (check->named)
		bitset_add(check->named, port);
	if (label)
		return arena_printf(check->arena, "%s:%u (%s)", name, place->number, label);
	return arena_printf(check->arena, "%s:%u", name, place->number);
}

struct finding check_declared_finding(const struct check *check, uint32_t declared, enum finding_kind kind)
{
	const struct spec_node *node = declared_node(check->scope, declared);
	uint32_t found = check->identity->found[declared];

	return (struct finding){ .kind = kind,
				 .severity = SEVERITY_ERROR,
				 .subject = node->name,
				 .at = node->at,
				 .node_guid = found == NONE ? node->guid : fabric_node(check->fabric, found)->guid };
}

/* Days since year 1, or 0 for no date. */
static uint32_t day_number(uint32_t yyyymmdd)
{
	GDateDay day = (GDateDay)(yyyymmdd % 100);
	GDateMonth month = yyyymmdd / 100 % 100;
	GDateYear year = (GDateYear)(yyyymmdd / 10000);
	GDate date;

	if (!g_date_valid_dmy(day, month, year))
		return 0;
	g_date_clear(&date, 1);
	g_date_set_dmy(&date, day, month, year);
	return g_date_get_julian(&date);
}

/* When an exception lapses its port returns to service, which should surprise nobody. */
static void announce_expiries(const struct check *check, uint32_t today)
{
	vec_each(exception, &check->topology->exceptions) {
		uint32_t days = day_number(exception->until) - day_number(today) + 1;

		if (exception->until && exception->until >= today && days <= NOTICE_DAYS)
			findings_add(check->findings, exception_finding(check->arena, exception, SEVERITY_INFO),
				     "the exception (%s) lapses in %u day%s", exception_state_name(exception->state),
				     days, text_plural(days));
	}
}

static void run_checks(const struct scope *scope, uint32_t today, struct findings *findings, uint64_t *named)
{
	g_autoptr(arena_t) arena = arena_new();
	struct check check = {
		arena,    scope, scope->fabric, scope->identity, scope->identity->index, &scope->spec->topology,
		findings, NULL
	};

	check.named = named;
	check_faults(&check);
	check_nodes(&check);
	check_links(&check);
	announce_expiries(&check, today);
}

void cabling_check(const struct scope *scope, uint32_t today, struct findings *findings)
{
	run_checks(scope, today, findings, NULL);
}

bool cabling_list_places(const struct scope *scope, uint32_t today, uint64_t *ports)
{
	g_auto(findings_t) findings = { 0 };

	run_checks(scope, today, &findings, ports);
	return findings.list.count;
}
