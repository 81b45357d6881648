#include "policies/delegation/kept.h"

#include <inttypes.h>

#include "policies/cabling/summary.h"
#include "policies/delegation/judge.h"
#include "policies/gate/evidence.h"
#include "schema/base/text.h"

struct loss {
	const char *delegation;
	size_t partitions;
	GPtrArray *names; /* of members */
};

struct review {
	struct arena *arena;
	const struct spec *spec;
	struct pool *incoming, *outgoing; /* both NULL unless the spec changes; the second if none is known */
	struct idmap conflicts, standing; /* as from delegated_find_conflicts(), under those two */
	VEC(struct loss) losses;
};

static struct loss *loss_of(struct review *review, const char *delegation)
{
	vec_each(loss, &review->losses)
		if (g_str_equal(loss->delegation, delegation))
			return loss;
	vec_push(&review->losses, (struct loss){ delegation, .names = arena_pointers(review->arena) });
	return vec_last(&review->losses);
}

static bool is_stranded(const struct review *review, const struct delegated_partition *partition,
			const struct spec_delegation *delegation, const struct delegated_member *member)
{
	if (!delegation || (member_is_virtual(member) && !delegation->virtual_functions))
		return true;
	uint32_t port = review->incoming ? pool_find_port(review->incoming, member->port_guid) : NONE;

	uint64_t id = membership_id(port, partition->pkey);

	if (port == NONE || pool_has(review->incoming, delegation, port))
		return idmap_get(&review->conflicts, id) != NONE && idmap_get(&review->standing, id) == NONE;
	const struct spec_delegation *earlier =
		review->outgoing ? delegation_of(review->outgoing->scope.spec, partition) : NULL;

	/* One that has strayed by itself, as by a wrong cable, is no doing of this change. */
	return !earlier || pool_has(review->outgoing, earlier, port);
}

static const char *name_member(const struct review *review, const struct delegated_member *member)
{
	return review->incoming ? pool_name_guid(review->incoming, member->guid)
				: arena_printf(review->arena, "0x%016" PRIx64, member->guid);
}

static void keep_partition(struct review *review, const struct delegated_partition *partition, struct delegated *kept)
{
	const struct spec_delegation *delegation = delegation_of(review->spec, partition);
	struct delegated_partition rest = *partition;

	memset(&rest.members, 0, sizeof rest.members);
	vec_each(member, &partition->members) {
		if (is_stranded(review, partition, delegation, member))
			g_ptr_array_add(loss_of(review, partition->delegation)->names,
					(char *)name_member(review, member));
		else
			vec_push(&rest.members, *member);
	}
	if (!delegation || (partition->members.count && !rest.members.count && !*partition->network_id)) {
		loss_of(review, partition->delegation)->partitions++;
		return;
	}
	rest.qos = delegation_limit_qos(review->spec, delegation, rest.qos);
	vec_push(&kept->partitions, rest);
}

static void object(const struct review *review, const struct loss *loss, struct findings *objections)
{
	const struct spec_delegation *delegation = spec_find_delegation(review->spec, loss->delegation);
	g_autoptr(GString) what = g_string_new(NULL);
	size_t count = loss->names->len;

	if (count)
		g_string_printf(what, "%s member%s (%s)", text_count(count).text, text_plural(count),
				names_summary(review->arena, (const char *const *)loss->names->pdata, count));
	if (loss->partitions)
		g_string_append_printf(what, "%s%s partition%s", count ? " and " : "",
				       text_count(loss->partitions).text, text_plural(loss->partitions));
	findings_add(objections,
		     (struct finding){ FINDING_GUARDRAIL, SEVERITY_ERROR, "delegations",
				       .at = delegation ? delegation->at : (struct position){ 0 } },
		     "this would strand %s of the client `%s`, which %s; they would be removed for good" GATE_IF_MEANT,
		     what->str, loss->delegation,
		     delegation ? "the file would no longer allow" : "would have no delegation");
}

struct delegated *delegated_keep(const struct gate_inputs *inputs, const struct delegated *present,
				 struct findings *objections)
{
	const struct gate_request *request = inputs->request;
	const struct spec *spec = inputs->scope->spec;

	/* A spec that may be wrong decides nothing for good. */
	if (delegated_is_empty(present) || request->mode == GATE_DOUBT)
		return delegated_ref(present);
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(delegated_t) kept = delegated_copy(NULL);
	struct review review = { arena, .spec = spec };

	if (request->is_change && !(request->outgoing && g_str_equal(request->outgoing->digest, spec->digest)))
		review.incoming = pool_new(arena, inputs->scope, inputs->memory, NULL, inputs->today);
	if (review.incoming && request->outgoing)
		review.outgoing = pool_new(arena, inputs->scope, inputs->memory, request->outgoing, inputs->today);
	if (review.incoming)
		delegated_find_conflicts(review.incoming, present, &review.conflicts);
	if (review.conflicts.count && review.outgoing)
		delegated_find_conflicts(review.outgoing, present, &review.standing);
	vec_each(partition, &present->partitions)
		keep_partition(&review, partition, kept);
	vec_each(loss, &review.losses)
		if (request->is_change)
			object(&review, loss, objections);
	vec_free(&review.losses);
	idmap_clear(&review.conflicts);
	idmap_clear(&review.standing);
	return delegated_ref(delegated_equal(kept, present) ? present : kept);
}
