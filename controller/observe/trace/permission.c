/* Whether two ports may talk: by the P_Keys that they hold, and by the file. */
#include "controller/observe/explain/hosts.h"
#include "controller/observe/trace/trace.h"
#include "policies/cabling/select.h"

struct search {
	const uint32_t *ends;
	const struct selector *found[2];
};

static void note_match(void *context, uint32_t port, const struct selector *selector)
{
	struct search *search = context;

	for (unsigned i = 0; i < 2; i++)
		if (port == search->ends[i] && !search->found[i])
			search->found[i] = selector;
}

static bool find_ends(const struct scope *scope, const struct selectors *selectors, const uint32_t ends[2],
		      struct search *search, GError **error)
{
	*search = (struct search){ .ends = ends };
	return select_each(scope, selectors, note_match, search, NULL, error);
}

static const char *find_enforcer(struct arena *arena, const struct trace *trace, const struct shared_partition *shared)
{
	const struct fabric *fabric = trace->scope->fabric;

	for (unsigned i = 0; i < 2; i++) {
		uint32_t peer = fabric_port(fabric, trace->ends[i])->peer;

		if (peer == NONE || !port_on_switch(fabric, peer) || !fabric_port(fabric, peer)->pkeys ||
		    !(port_get(fabric, peer, PI_ENFORCE_INBOUND) || port_get(fabric, peer, PI_ENFORCE_OUTBOUND)))
			continue;
		const enum membership meeting[2] = { port_membership(fabric_port(fabric, peer), shared->pkey),
						     shared->held[!i] };

		if (!memberships_talk(meeting))
			return arena_printf(arena, "%s enforces partitions and does not admit this one",
					    port_name(arena, trace->scope, peer));
	}
	return NULL;
}

/* In the file, `self` is the port of the master, which need not be where this runs. */
static uint32_t port_at_sm_lid(const struct fabric *fabric)
{
	unsigned lid = port_get(fabric, fabric->local_port, PI_SM_LID);

	for (uint32_t port = 0; lid && port < fabric->ports.count; port++)
		if (port_is_endport(fabric, port) && port_get(fabric, port, PI_LID) == lid)
			return port;
	return fabric->local_port;
}

static bool find_grants(const struct scope *scope, const uint32_t ends[2], struct shared_partition *shared,
			GError **error)
{
	struct search full, limited, except = { .ends = ends };

	if (!find_ends(scope, &shared->declared->full, ends, &full, error) ||
	    !select_each_suspect(scope, &shared->declared->full_except, note_match, &except, NULL, error) ||
	    !find_ends(scope, &shared->declared->limited, ends, &limited, error))
		return false;
	for (unsigned i = 0; i < 2; i++) {
		bool by_nature = shared->pkey == PKEY_DEFAULT && scope->identity->use[ends[i]] != USE_ISOLATED;
		bool is_full = full.found[i] && !except.found[i];
		const struct selector *ground = is_full ? full.found[i] : limited.found[i];

		if (is_full || (by_nature && ends[i] == scope->fabric->local_port))
			shared->granted[i] = MEMBER_FULL;
		else if (limited.found[i] || by_nature)
			shared->granted[i] = MEMBER_LIMITED;
		shared->grounds[i] = ground && ground->at.file ? ground : NULL;
	}
	return true;
}

static bool find_guardrail(const struct scope *scope, struct trace *trace, GError **error)
{
	vec_each(rule, &scope->spec->guardrails.never) {
		struct search from, to;

		if (!find_ends(scope, &rule->from, trace->ends, &from, error) ||
		    !find_ends(scope, &rule->to, trace->ends, &to, error))
			return false;
		if ((from.found[0] && to.found[1]) || (from.found[1] && to.found[0]))
			trace->permission.forbidden = rule;
	}
	return true;
}

/* Applications use index 0 unless told otherwise; next comes a partition that the file provides for. */
static unsigned preference(const struct trace *trace, const struct shared_partition *shared)
{
	const uint16_t *pkeys = fabric_port(trace->scope->fabric, trace->ends[0])->pkeys;

	return (pkeys && (pkeys[0] & PKEY_BASE) == shared->pkey ? 2 : 0) + memberships_talk(shared->granted);
}

static void choose(struct trace *trace)
{
	struct permission *permission = &trace->permission;

	for (size_t i = 0; i < permission->partition_count; i++) {
		const struct shared_partition *shared = &permission->partitions[i];

		if (memberships_talk(shared->held) && !shared->blocked &&
		    (!permission->carrier || preference(trace, shared) > preference(trace, permission->carrier)))
			permission->carrier = shared;
		if (memberships_talk(shared->granted) && (!permission->allowance || permission->carrier == shared))
			permission->allowance = shared;
	}
}

bool trace_permission(struct arena *arena, struct trace *trace, GError **error)
{
	struct fabric fabric = *trace->scope->fabric;
	const struct scope scope = { trace->scope->spec, &fabric, trace->scope->identity };
	const struct port *ports[2] = { fabric_port(&fabric, trace->ends[0]), fabric_port(&fabric, trace->ends[1]) };
	struct permission *permission = &trace->permission;

	fabric.local_port = port_at_sm_lid(&fabric);
	permission->partitions =
		arena_array(arena, struct shared_partition,
			    scope.spec->partitions.count + ports[0]->pkey_count + ports[1]->pkey_count + 1);
	for (unsigned key = 1; key <= PKEY_BASE; key++) {
		struct shared_partition shared = { .pkey = (uint16_t)key };

		shared.declared = spec_find_partition(scope.spec, shared.pkey);
		for (unsigned i = 0; i < 2; i++)
			shared.held[i] = port_membership(ports[i], shared.pkey);
		if (trace->has_file && shared.declared && !find_grants(&scope, trace->ends, &shared, error))
			return false;
		if (memberships_talk(shared.held))
			shared.blocked = find_enforcer(arena, trace, &shared);
		if (shared.held[0] || shared.held[1] || shared.granted[0] || shared.granted[1])
			permission->partitions[permission->partition_count++] = shared;
	}
	choose(trace);
	return find_guardrail(&scope, trace, error);
}
