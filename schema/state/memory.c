#include "schema/state/memory.h"

#include "schema/state/jobs.h"
#include "schema/state/roster.h"

struct memory *memory_new(void)
{
	struct memory *memory = g_new0(struct memory, 1);

	memory->roster = roster_new(NULL);
	return memory;
}

struct memory *memory_copy(const struct memory *memory)
{
	struct memory *copy = g_memdup2(memory, sizeof *memory);

	vec_unshare(&copy->lids);
	vec_unshare(&copy->unkept);
	copy->unkept_by_node = idmap_copy(&memory->unkept_by_node);
	vec_unshare(&copy->holds);
	vec_unshare(&copy->quarantine);
	vec_unshare(&copy->disabled);
	vec_unshare(&copy->neighbours);
	vec_unshare(&copy->managers);
	roster_ref(copy->roster);
	delegated_ref(copy->delegated);
	jobs_ref(copy->jobs);
	if (copy->routing)
		g_bytes_ref(copy->routing);
	return copy;
}

struct memory *memory_copy_brief(const struct memory *memory)
{
	struct memory brief = *memory;

	brief.lids.count = brief.unkept.count = brief.neighbours.count = 0;
	brief.unkept_by_node = (struct idmap){ 0 };
	return memory_copy(&brief);
}

/* Padding may make equal lists look different, which only costs time. */
#define SAME_LIST(a, b, list)                  \
	((a)->list.count == (b)->list.count && \
	 (!(a)->list.count || !memcmp((a)->list.items, (b)->list.items, (a)->list.count * sizeof *(a)->list.items)))

bool memory_same_routing(const struct memory *a, const struct memory *b)
{
	return a->routing == b->routing || (a->routing && b->routing && g_bytes_equal(a->routing, b->routing));
}

bool memory_same_but_keys(const struct memory *a, const struct memory *b)
{
	return a->edition == b->edition && SAME_LIST(a, b, holds) && SAME_LIST(a, b, quarantine) &&
	       SAME_LIST(a, b, disabled) && SAME_LIST(a, b, managers) && memory_same_routing(a, b) &&
	       a->has_taken_over == b->has_taken_over;
}

void memory_free(struct memory *memory)
{
	if (!memory)
		return;
	vec_free(&memory->lids);
	vec_free(&memory->unkept);
	idmap_clear(&memory->unkept_by_node);
	vec_free(&memory->holds);
	vec_free(&memory->quarantine);
	vec_free(&memory->disabled);
	vec_free(&memory->neighbours);
	vec_free(&memory->managers);
	roster_unref(memory->roster);
	delegated_unref(memory->delegated);
	jobs_unref(memory->jobs);
	g_clear_pointer(&memory->routing, g_bytes_unref);
	g_free(memory);
}

void memory_set_roster(struct memory *memory, struct roster *roster)
{
	roster_unref(memory->roster);
	memory->roster = roster;
}

void memory_set_delegated(struct memory *memory, struct delegated *delegated)
{
	delegated_unref(memory->delegated);
	memory->delegated = delegated;
}

void memory_set_jobs(struct memory *memory, struct jobs *jobs)
{
	jobs_unref(memory->jobs);
	memory->jobs = jobs;
}

static int by_port(const void *left, const void *right)
{
	const struct unkept_fields *a = left;
	const struct unkept_fields *b = right;

	return a->node_guid == b->node_guid ? COMPARE(a->port_number, b->port_number)
					    : COMPARE(a->node_guid, b->node_guid);
}

static void index_unkept(struct memory *memory)
{
	const struct unkept_fields *all = memory->unkept.items;

	memory->edition++;
	idmap_clear(&memory->unkept_by_node);
	for (uint32_t at = 0; at < memory->unkept.count; at++)
		if (!at || all[at].node_guid != all[at - 1].node_guid)
			idmap_put(&memory->unkept_by_node, all[at].node_guid, at);
}

void memory_sort_unkept(struct memory *memory)
{
	vec_sort(&memory->unkept, by_port);
	index_unkept(memory);
}

void memory_add_unkept(struct memory *memory, const struct unkept_fields *records, size_t count)
{
	g_autofree struct unkept_fields *fresh = g_memdup2(records, count * sizeof *records);
	size_t old = memory->unkept.count;

	for (size_t i = 0; i < count; i++)
		vec_push(&memory->unkept, records[i]);
	if (count)
		qsort(fresh, count, sizeof *fresh, by_port);
	for (struct unkept_fields *all = memory->unkept.items; count;) {
		size_t to = old + count - 1;

		all[to] = old && by_port(&all[old - 1], &fresh[count - 1]) > 0 ? all[--old] : fresh[--count];
	}
	index_unkept(memory);
}

size_t memory_find_unkept(const struct memory *memory, uint64_t node_guid, unsigned port_number, size_t near)
{
	const struct unkept_fields *all = memory->unkept.items;
	size_t count = memory->unkept.count;
	size_t at = near < count && all[near].node_guid == node_guid && all[near].port_number < port_number
			    ? near
			    : MIN(idmap_get(&memory->unkept_by_node, node_guid), count);

	while (at < count && all[at].node_guid == node_guid && all[at].port_number < port_number)
		at++;
	return at;
}

struct disabled_port *memory_find_disabled(const struct memory *memory, uint64_t node_guid, unsigned port_number)
{
	vec_each(record, &memory->disabled)
		if (record->place.node_guid == node_guid && record->place.port_number == port_number)
			return record;
	return NULL;
}

struct known_manager *memory_find_manager(const struct memory *memory, uint64_t port_guid)
{
	vec_each(manager, &memory->managers)
		if (manager->port_guid == port_guid)
			return manager;
	return NULL;
}
