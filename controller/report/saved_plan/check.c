/* Whether an approved plan still holds. */
#include <inttypes.h>

#include "controller/report/saved_plan/saved_plan.h"
#include "schema/base/bitset.h"
#include "schema/fabric/attribute_table.h"
#include "schema/fabric/place.h"

struct comparison {
	struct arena *arena;
	struct scope scope;
	const struct lid_map *lids;
	uint64_t *returning; /* by port: both ends of the link of each host that only needs bringing back up */
};

static uint32_t port_of(const struct fabric *fabric, const struct block_write *write)
{
	return fabric_find_place(fabric, (struct port_place){ write->node_guid, write->port_number });
}

static bool link_is_active(const struct fabric *fabric, uint32_t port)
{
	return port_get(fabric, port, PI_STATE) == PORT_ACTIVE &&
	       port_get(fabric, fabric_port(fabric, port)->peer, PI_STATE) == PORT_ACTIVE;
}

/*
 * A host that was away when the plan was made was shown to nobody. It may come back only if the fabric has had it
 * before, and all that it joins was already in the file that is in force.
 */
static uint64_t *absentees_allowed(struct arena *arena, const struct fabric *fabric, const struct report *report,
				   const struct memory *memory)
{
	uint64_t *allowed = arena_array(arena, uint64_t, bitset_words(fabric->ports.count));

	vec_each(lid, &memory->lids)
		if (fabric_find_port(fabric, lid->port_guid) != NONE)
			bitset_add(allowed, fabric_find_port(fabric, lid->port_guid));
	vec_each(item, &report->changes)
		if (item->change.kind == FINDING_PARTITION && item->origin != ORIGIN_DRIFT && item->change.port != NONE)
			bitset_remove(allowed, item->change.port);
	return allowed;
}

static void find_returning(struct comparison *comparison, const struct saved_plan *approved,
			   const struct saved_plan *fresh, const uint64_t *absentees)
{
	const struct fabric *fabric = comparison->scope.fabric;
	uint64_t *touched = arena_array(comparison->arena, uint64_t, bitset_words(fabric->ports.count));
	struct idmap known = { 0 };

	vec_each(write, &approved->writes)
		if (port_of(fabric, write) != NONE)
			bitset_add(touched, port_of(fabric, write));
	for (uint32_t i = 0; i < approved->hosts.count; i++)
		idmap_put(&known, approved->hosts.items[i].port_guid, i);
	vec_each(host, &fresh->hosts) {
		uint32_t port = fabric_find_port(fabric, host->port_guid);
		uint32_t earlier = idmap_get(&known, host->port_guid);

		if (port == NONE || bitset_has(touched, port) || link_is_active(fabric, port))
			continue;
		if (earlier == NONE ? bitset_has(absentees, port)
				    : approved->hosts.items[earlier].standing == host->standing) {
			bitset_add(comparison->returning, port);
			bitset_add(comparison->returning, fabric_port(fabric, port)->peer);
		}
	}
	idmap_clear(&known);
}

/* Whether two forwarding blocks agree, apart from the LIDs of hosts that have gone or are coming back. */
static bool routes_agree(const struct comparison *comparison, uint32_t block, const uint8_t *a, const uint8_t *b)
{
	for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++) {
		uint64_t lid = (uint64_t)block * LFT_BLOCK_SIZE + i;
		uint32_t owner = lid <= LID_UNICAST_MAX ? comparison->lids->owner[lid] : NONE;

		if (a[i] != b[i] && owner != NONE && !bitset_has(comparison->returning, owner))
			return false;
	}
	return true;
}

static bool blocks_agree(const struct comparison *comparison, const struct block_write *write, const uint8_t *a,
			 const uint8_t *b)
{
	if (write->attribute == UMAD_SM_ATTR_LINEAR_FT)
		return routes_agree(comparison, write->modifier, a, b);
	return !memcmp(a, b, SMP_DATA_SIZE);
}

static bool is_idle_route(const struct comparison *comparison, const struct block_write *write)
{
	return write->attribute == UMAD_SM_ATTR_LINEAR_FT &&
	       routes_agree(comparison, write->modifier, write->before, write->after);
}

/* Either may be NULL, where only the other plan writes the block. Gives NULL if they agree, or else the reason. */
static const char *disagreement(const struct comparison *comparison, const struct block_write *approved,
				const struct block_write *fresh)
{
	if (!approved)
		return bitset_has(comparison->returning, port_of(comparison->scope.fabric, fresh)) ||
				       is_idle_route(comparison, fresh)
			       ? NULL
			       : "now needs a change that the plan does not have";
	if (!fresh)
		return is_idle_route(comparison, approved) ? NULL : "no longer needs the plan's change";
	if (approved->fields != fresh->fields || !blocks_agree(comparison, fresh, approved->before, fresh->before))
		return "has changed";
	return blocks_agree(comparison, fresh, approved->after, fresh->after)
		       ? NULL
		       : "now needs another value than the plan's";
}

static bool refuse(const struct comparison *comparison, const struct block_write *write, const char *reason,
		   GError **error)
{
	const struct fabric *fabric = comparison->scope.fabric;
	uint32_t port = port_of(fabric, write);

	if (port == NONE)
		return error_set(error, "node 0x%016" PRIx64 ", which it changes, is not in this fabric now",
				 write->node_guid);
	return error_set(error, "%s of %s %s", attribute_title(write->attribute),
			 port_name(comparison->arena, &comparison->scope, port), reason);
}

static bool writes_agree(const struct comparison *comparison, const struct saved_plan *approved,
			 const struct saved_plan *fresh, GError **error)
{
	for (size_t a = 0, f = 0; a < approved->writes.count || f < fresh->writes.count;) {
		int order = a == approved->writes.count ? 1
			    : f == fresh->writes.count
				    ? -1
				    : block_write_compare(&approved->writes.items[a], &fresh->writes.items[f]);
		const struct block_write *earlier = order <= 0 ? &approved->writes.items[a++] : NULL;
		const struct block_write *later = order >= 0 ? &fresh->writes.items[f++] : NULL;
		const char *reason = disagreement(comparison, earlier, later);

		if (reason)
			return refuse(comparison, earlier ? earlier : later, reason, error);
	}
	return true;
}

/* A memory that has been lost knows of no newer spec; the writes are still compared. */
static bool spec_is_latest(const struct saved_plan *approved, const struct memory *memory, GError **error)
{
	if (!memory->revision ||
	    (memory->revision == approved->revision && g_str_equal(memory->spec_digest, approved->in_force_digest)))
		return true;
	if (g_str_equal(memory->spec_digest, approved->spec->digest))
		return error_set(error, "its file has been applied since it was made");
	return error_set(error,
			 "a newer spec has been applied since it was made (revision %" PRIu64 ", then %" PRIu64 ")",
			 approved->revision, memory->revision);
}

bool saved_plan_covers(const struct saved_plan *approved, const struct plan *plan, const struct report *report,
		       const struct memory *memory, GError **error)
{
	if (!spec_is_latest(approved, memory, error))
		return false;
	g_autoptr(saved_plan_t) fresh = saved_plan_of(plan, memory, approved->choices);
	g_autoptr(arena_t) arena = arena_new();
	struct comparison comparison = { arena, plan_scope(plan), plan->target->lids,
					 arena_array(arena, uint64_t, bitset_words(plan->fabric->ports.count)) };

	find_returning(&comparison, approved, fresh, absentees_allowed(arena, plan->fabric, report, memory));
	return writes_agree(&comparison, approved, fresh, error);
}
