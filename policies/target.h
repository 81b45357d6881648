/* The target: everything that the fabric should hold, as a pure function of the spec, the fabric and the memory. */
#pragma once

#include "policies/gate/gate.h"
#include "policies/qos.h"
#include "policies/routing/routing.h"
#include "policies/stuck.h"
#include "schema/state/keyring.h"

struct target_inputs {
	struct spec *spec;
	const struct fabric *fabric;
	const struct memory *memory;
	const struct keyring *keyring;
	const struct multicast_demand *multicast; /* NULL leaves the multicast tables alone */
	uint32_t today;                           /* YYYYMMDD */
	bool rebalance;
	bool keep_routes;    /* run no engine, unless the QoS tables depend on one: the installed routes stand in */
	bool beside_manager; /* another manager is master, so the ports' SM LID is its own business */
	const struct path_sls *given_sls; /* by another master's SA; or NULL */
	const struct stuck_switch *stuck;
	size_t stuck_count;
	/* Any earlier target, or NULL. It saves time and memory, and changes no table unless it had stuck switches. */
	const struct target *previous;
	struct gate_request gate;
};

/* Its indexes are those of the fabric that it was made for, and of copies of it. It keeps no pointer to either. */
struct target {
	struct arena *arena;
	struct spec *spec;
	struct identity *identity;
	struct lid_map *lids;
	struct roster *roster; /* the memory's, with the names that were accepted */
	const struct gate *gate;
	const uint16_t **pkeys; /* the gate's. By port: laid out like its own, or NULL where it is not managed */
	struct port_policy *port_policy; /* for port_wanted() */
	struct qos_plan *qos;
	struct routes *installed;
	struct wiring *wiring; /* as it was found, like `installed` */
	struct routing *routing;
	struct multicast_routes *multicast; /* or NULL */
	struct proof *proof;                /* of the routes, once a plan has found one; else NULL */
	const uint8_t *stuck;               /* by node: enum stuck_part. NULL if no switch is stuck */
	unsigned transit;                   /* enum transit: how a plan has fitted the tables to those */
	struct routes *ideal;               /* the engine's tables from before that; else NULL */
};

static inline bool target_is_stuck(const struct target *target, uint32_t node, unsigned parts)
{
	return target->stuck && target->stuck[node] & parts;
}

/* Fails if the fabric cannot hold what the spec asks for. */
struct target *target_compute(const struct target_inputs *inputs, struct findings *findings, GError **error);
/* The same in two steps: names, LIDs and forwarding tables; then `gate`, `pkeys`, `qos` and `port_policy`. */
struct target *target_route(const struct target_inputs *inputs, struct findings *findings, GError **error);
bool target_add_ports(struct target *target, const struct target_inputs *inputs, struct findings *findings,
		      GError **error);
/* The routing that `rebalance` would have given, to compare with. */
struct routing *target_rebalanced(const struct target *target, const struct target_inputs *inputs, GError **error);
/* Once its plan has been carried out, the tables that it replaced only take memory. Leaves `installed` and `wiring`
 * NULL. */
void target_drop_installed(struct target *target);
struct target *target_ref(struct target *target);
void target_unref(struct target *target);
typedef struct target target_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(target_t, target_unref)
