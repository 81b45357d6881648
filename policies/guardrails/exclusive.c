/* `exclusive: true`: no port of a host or router is in two such partitions. */
#include "policies/guardrails/judge.h"
#include "schema/base/text.h"
#include "schema/spec/bounds.h"

/* The index in spec.partitions of a key's partition, if that is exclusive; else NONE. */
static uint32_t exclusive_index(const struct judge *judge, uint16_t key)
{
	const struct spec_partition *partition = judge->partitions[key & PKEY_BASE];

	return partition && partition->exclusive ? (uint32_t)(partition - judge->scope->spec->partitions.items) : NONE;
}

/* Files a port under each of its exclusive partitions that comes before `limit`. Returns how many those are. */
static size_t file_port(const struct judge *judge, uint32_t port, uint32_t limit, struct filed_ports *filed)
{
	struct key_set set = key_sets_get(judge->sets, judge->set_of[port]);
	size_t before = filed->count;

	for (size_t i = 0; i < set.count; i++) {
		uint32_t index = exclusive_index(judge, set.keys[i]);

		if (index < limit)
			vec_push(filed, (struct filed_port){ index, port });
	}
	return filed->count - before;
}

/* One port in n partitions makes n^2 / 2 pairs, so *pairs counts them up to a limit. */
static void report_pairs(const struct judge *judge, uint32_t index, const struct port_list *ports, size_t *pairs)
{
	const struct spec_partition *partitions = judge->scope->spec->partitions.items;
	const struct spec_partition *later = &partitions[index];
	struct filed_ports filed = { 0 };
	struct port_list shared = { 0 };

	vec_each(port, ports)
		file_port(judge, *port, index, &filed);
	filed_ports_sort(&filed);
	for (size_t next = 0; next < filed.count;) {
		g_autoptr(arena_t) arena = arena_new();
		const struct spec_partition *earlier = &partitions[filed.items[next].number];

		if (++*pairs > MAX_REPORTED_ERRORS) {
			judge_report(judge, "exclusive", later->at,
				     arena_printf(arena,
						  "more than %s pairs of exclusive partitions share ports; correct "
						  "these, and run again",
						  text_count(MAX_REPORTED_ERRORS).text));
			break;
		}
		filed_ports_take(&filed, &next, filed.items[next].number, &shared);
		judge_report(judge, "exclusive", later->at,
			     arena_printf(arena,
					  "%s must not be in both `%s` (0x%04x) and `%s` (0x%04x), which are exclusive "
					  "partitions; take %s out of one",
					  judge_names(arena, judge, &shared), earlier->name, earlier->pkey, later->name,
					  later->pkey, shared.count > 1 ? "them" : "it"));
	}
	vec_free(&filed);
	vec_free(&shared);
}

void judge_exclusive(const struct judge *judge)
{
	const struct fabric *fabric = judge->scope->fabric;
	struct filed_ports filed = { 0 };
	struct port_list sides[2] = { 0 };
	size_t pairs = 0;

	for (uint32_t p = 0; p < fabric->ports.count; p++)
		if (port_is_endport(fabric, p) && !port_on_switch(fabric, p) &&
		    !node_is_aggregation(fabric, fabric_port(fabric, p)->node) &&
		    file_port(judge, p, NONE, &filed) == 1)
			filed.count--;
	filed_ports_sort(&filed);
	for (size_t next = 0; next < filed.count;) {
		uint32_t index = filed.items[next].number;

		filed_ports_take(&filed, &next, index, &sides[0]);
		judge_add_breach(judge, judge->scope->spec->partitions.items[index].pkey, sides);
		if (pairs <= MAX_REPORTED_ERRORS)
			report_pairs(judge, index, &sides[0], &pairs);
	}
	vec_free(&filed);
	vec_free(&sides[0]);
}
