/* Records a plan, so that it can be compared with one made from a later discovery. */
#include "controller/report/saved_plan/saved_plan.h"

static uint64_t scatter(uint64_t value)
{
	value = (value ^ value >> 31) * UINT64_C(0x9e3779b97f4a7c15);
	value = (value ^ value >> 29) * UINT64_C(0xd6e8feb86659fd93);
	return value ^ value >> 32;
}

/* A sum, since a host that has rebooted may get the same keys at other indexes. */
static uint64_t standing_of(const struct plan *plan, uint32_t index)
{
	const struct port *port = fabric_port(plan->fabric, index);
	const uint16_t *pkeys = plan->target->pkeys[index];
	uint64_t sum = scatter(scatter(port_node(plan->fabric, port->peer)->guid) +
			       fabric_port(plan->fabric, port->peer)->number);

	for (unsigned i = 0; pkeys && i < port->pkey_count; i++)
		if (pkeys[i] & PKEY_BASE)
			sum += scatter(pkeys[i]);
	return sum;
}

struct saved_plan *saved_plan_of(const struct plan *plan, const struct memory *memory, struct plan_choices choices)
{
	struct saved_plan *saved = g_new0(struct saved_plan, 1);

	saved->spec = spec_ref(plan->target->spec);
	saved->choices = choices;
	saved->revision = memory->revision;
	g_strlcpy(saved->in_force_digest, memory->spec_digest, sizeof saved->in_force_digest);
	saved->writes = plan_list_writes(plan);
	for (uint32_t port = 0; port < plan->fabric->ports.count; port++)
		if (!port_on_switch(plan->fabric, port) && fabric_port(plan->fabric, port)->peer != NONE)
			vec_push(&saved->hosts,
				 (struct saved_host){ fabric_port(plan->fabric, port)->guid, standing_of(plan, port) });
	return saved;
}

void saved_plan_free(struct saved_plan *saved)
{
	if (!saved)
		return;
	if (saved->spec)
		spec_unref(saved->spec);
	report_free(saved->report);
	vec_free(&saved->writes);
	vec_free(&saved->hosts);
	vec_free(&saved->names);
	g_free(saved);
}
