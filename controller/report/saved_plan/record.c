/* Records what a plan would write, by GUID, so that it can be compared with one made from a later discovery. */
#include "controller/reconcile/plan/fields.h"
#include "controller/report/saved_plan/saved_plan.h"

int saved_write_compare(const void *left, const void *right)
{
	const struct saved_write *a = left;
	const struct saved_write *b = right;
	int order = COMPARE(a->node_guid, b->node_guid);

	if (!order)
		order = COMPARE(a->port_number, b->port_number);
	if (!order)
		order = COMPARE(a->attribute, b->attribute);
	return order ? order : COMPARE(a->modifier, b->modifier);
}

/* What the block that a Set replaces holds now. One that has not been read counts as zeros. */
static void read_table(const struct fabric *fabric, const struct set *set, uint8_t *data)
{
	const struct port *port = fabric_port(fabric, set->port);
	unsigned block = set->modifier & 0xffff;
	unsigned in = port_on_switch(fabric, set->port) ? set->modifier >> 8 & 0xff : 0;

	if (set->attribute == UMAD_SM_ATTR_LINEAR_FT)
		for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
			data[i] = (uint8_t)node_forwards(port_node(fabric, set->port), block * LFT_BLOCK_SIZE + i);
	else if (set->attribute == UMAD_SM_ATTR_PKEY_TABLE && port->pkeys)
		for (unsigned i = 0; i < PKEY_BLOCK_SIZE && block * PKEY_BLOCK_SIZE + i < port->pkey_count; i++)
			field_set(data, block_entry16(i), port->pkeys[block * PKEY_BLOCK_SIZE + i]);
	else if (set->attribute == UMAD_SM_ATTR_SLVL_TABLE && port->sl2vl)
		memcpy(data, port->sl2vl[in], SL2VL_SIZE);
	else if (set->attribute == UMAD_SM_ATTR_VL_ARB_TABLE && port->vlarb)
		memcpy(data, port->vlarb[(set->modifier >> 16) - 1], SMP_DATA_SIZE);
}

static void add_set(struct saved_write *write, const struct fabric *fabric, const struct set *set)
{
	bool is_port_info = set->attribute == UMAD_SM_ATTR_PORT_INFO;

	if (!is_port_info && set->attribute != UMAD_SM_ATTR_SWITCH_INFO) {
		read_table(fabric, set, write->before);
		memcpy(write->after, set->data, set->attribute == UMAD_SM_ATTR_SLVL_TABLE ? SL2VL_SIZE : SMP_DATA_SIZE);
		return;
	}
	/* That the M_Key changes is recorded, but never its value. Reregistration depends on who applies. */
	uint32_t fields = set->fields & ~(MANAGED_M_KEY | MANAGED_REREGISTER);

	write->fields |= set->fields & ~MANAGED_REREGISTER;
	fields_copy(fields, write->before,
		    is_port_info ? fabric_port(fabric, set->port)->info : port_node(fabric, set->port)->switch_info);
	fields_copy(fields, write->after, set->data);
}

/* Gathers the Sets of each block, and keeps them in the order in which they are sent. */
static int by_block(const void *left, const void *right)
{
	const struct set *a = *(const struct set *const *)left;
	const struct set *b = *(const struct set *const *)right;
	int order = COMPARE(a->port, b->port);

	if (!order)
		order = COMPARE(a->attribute, b->attribute);
	if (!order)
		order = COMPARE(a->modifier, b->modifier);
	return order ? order : COMPARE(a, b);
}

static void record_writes(struct saved_plan *saved, const struct plan *plan)
{
	VEC(const struct set *) sets = { 0 };

	vec_each(set, &plan->sets)
		if (set->stage != STAGE_REREGISTER)
			vec_push(&sets, set);
	vec_sort(&sets, by_block);
	vec_each(set, &sets) {
		struct saved_write write = { .node_guid = port_node(plan->fabric, (*set)->port)->guid,
					     .modifier = (*set)->modifier,
					     .attribute = (*set)->attribute,
					     .port_number = fabric_port(plan->fabric, (*set)->port)->number };

		if (!saved->writes.count || saved_write_compare(vec_last(&saved->writes), &write))
			vec_push(&saved->writes, write);
		add_set(vec_last(&saved->writes), plan->fabric, *set);
	}
	vec_sort(&saved->writes, saved_write_compare);
	vec_free(&sets);
}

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
	record_writes(saved, plan);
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
