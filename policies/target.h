/*
 * The target: everything that the fabric should hold, as a pure function of the spec, the fabric and the memory. Its
 * routes have been verified. It never changes once it has been returned, so any thread may read it.
 */
#pragma once

#include "policies/gate/gate.h"
#include "policies/hidden.h"
#include "policies/qos.h"
#include "policies/routing/routing.h"
#include "policies/stuck.h"
#include "policies/verify/verify.h"
#include "schema/state/keyring.h"

enum target_parts {
	TARGET_WHOLE,
	TARGET_ROUTES, /* names, LIDs and forwarding tables: no `gate`, `pkeys`, `qos` or `port_policy` */
	TARGET_PORTS,  /* runs no engine, unless the QoS tables depend on one: the installed routes stand in */
};

struct target_inputs {
	struct spec *spec;
	const struct fabric *fabric;
	const struct memory *memory;
	const struct keyring *keyring;
	const struct multicast_demand *multicast; /* NULL leaves the multicast tables alone */
	uint32_t today;                           /* YYYYMMDD */
	enum route_moves moves;
	bool beside_manager;              /* another manager is master, so the ports' SM LID is its own business */
	const struct path_sls *given_sls; /* by another master's SA; or NULL */
	const struct stuck_switch *stuck;
	size_t stuck_count;
	/* Any earlier target, or NULL. It saves time and memory, and changes no table. */
	const struct target *previous;
	struct gate_request gate;
	const struct delegated *delegated; /* in place of the memory's; or NULL */
};

/* What a target may take over from an earlier one, since only P_Keys differ. plan/basis.c judges that. */
struct shortcut {
	struct target *base;
	uint64_t *focus;   /* a bitset, as in struct gate_base. The policies add the ports whose memberships differ */
	bool keeps_routes; /* and the names, the LIDs and the ports' settings. Else those are worked out again */
};

/* What the switches hold, in the shape of a target's tables. Targets outlive it, since it takes as much memory. */
struct observed_routes {
	struct routes *tables;
	struct wiring *wiring;
};

void observed_routes_clear(struct observed_routes *observed);
typedef struct observed_routes observed_routes_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(observed_routes_t, observed_routes_clear)

/* Its indexes are those of the fabric that it was made for, and of copies of it. It keeps no pointer to either. */
struct target {
	struct arena *arena;
	struct spec *spec;           /* with the delegated partitions, unless this has only routes */
	struct delegated *delegated; /* as they are once the spec is in force; likewise */
	struct identity *identity;
	struct lid_map *lids;
	struct roster *roster; /* the memory's, with the names that were accepted */
	const struct gate *gate;
	const uint16_t **pkeys; /* the gate's. By port: laid out like its own, or NULL where it is not managed */
	struct port_policy *port_policy; /* for port_wanted() */
	struct qos_plan *qos;
	const struct rings *rings; /* that the routes are for; NULL under `traffic: uniform` */
	struct routing *routing;
	struct multicast_routes *multicast; /* or NULL */
	struct proof *proof;                /* the quick one of the routes, or NULL */
	struct route_quality quality;       /* known where they needed the verifier's full judgement */
	const uint8_t *stuck;               /* by node: enum stuck_part. NULL if no switch is stuck */
	struct hidden_endports hidden;

	/* For shortcuts. */
	const struct declared_keys *declared;
	struct target *origin;   /* whose are all but the spec, the roster and the P_Keys; NULL if they are its own */
	struct findings lasting; /* those that do not depend on P_Keys */
};

static inline bool target_is_stuck(const struct target *target, uint32_t node, unsigned parts)
{
	return target->stuck && target->stuck[node] & parts;
}

/*
 * Fails if the fabric cannot hold what the spec asks for, or if the verifier rejects the routes. The caller clears
 * `observed` either way.
 */
struct target *target_compute(const struct target_inputs *inputs, enum target_parts parts,
			      struct observed_routes *observed, struct findings *findings, GError **error);
/* The same as that gives for TARGET_WHOLE, sooner. If the shortcut keeps the routes, it leaves `observed` empty. */
struct target *target_follow(const struct target_inputs *inputs, const struct shortcut *shortcut,
			     struct observed_routes *observed, struct findings *findings, GError **error);
/* The routing that MOVES_ALL would have given, to compare with. */
struct routing *target_rebalanced(const struct target *target, const struct target_inputs *inputs,
				  const struct observed_routes *observed, GError **error);
/* The verifier's full judgement of tables that are to be written. Fails unless they are sound. */
bool target_verify(const struct target *target, const struct scope *scope, const struct tables *tables,
		   struct route_quality *quality, struct findings *findings, GError **error);
struct target *target_ref(struct target *target);
void target_unref(struct target *target);
typedef struct target target_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(target_t, target_unref)
