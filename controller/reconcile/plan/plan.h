/* A plan: the ordered Sets that take the fabric to its target, and the same as people think of it. Pure. */
#pragma once

#include "policies/guardrails/impact.h"
#include "policies/target.h"
#include "policies/verify/ring_shares.h"
#include "policies/verify/verify.h"
#include "schema/fabric/changes.h"

/* In order. Each stage is complete before the next begins. */
enum stage {
	STAGE_REVOKE,  /* P_Keys that go or become limited, and links to hosts that cannot be told so */
	STAGE_GRANT,   /* P_Keys that come */
	STAGE_ADDRESS, /* LIDs, prefix and keys; the manager's own port first */
	STAGE_REWRITE, /* LFT blocks as they are, where adaptive routing may be on */
	STAGE_SWITCH,  /* SwitchInfo, except a top that must wait for its table */
	STAGE_LINK,    /* MTU, VLs, lifetimes and enforcement of ports that cannot take them while being armed */
	STAGE_BOUNCE,  /* links that restart: to take an MTU or VLs, or to be isolated */
	STAGE_RELINK,  /* the switch's end of a link that its adapter has restarted */
	STAGE_QOS,
	/* Switches and cables that join a live fabric must be ready before any route leads to them. */
	STAGE_PRELOAD,
	STAGE_ARM_ISLS,
	STAGE_ACTIVATE_ISLS,
	STAGE_ROUTES, /* LFT blocks, in phases */
	STAGE_TOP,    /* for switches that carry traffic: the blocks above LinearFDBTop, and then that */
	STAGE_MULTICAST,
	STAGE_ARM,
	STAGE_ACTIVATE,
	STAGE_POWER,      /* ports disabled and enabled, once no route needs them */
	STAGE_REREGISTER, /* hosts told to register with the SA again */
	STAGE_COUNT,
};

struct set {
	uint32_t port; /* port 0 for what belongs to a whole switch */
	uint32_t modifier;
	uint16_t attribute;
	uint16_t phase; /* within the stage; like stages, phases do not overlap */
	uint8_t stage;
	/*
	 * For PortInfo and SwitchInfo, which fields of `data` to write (see fields.h); the rest of the attribute is
	 * taken from the device's latest reply. For a table, 0: `data` is the whole block, as on the wire.
	 */
	uint32_t fields;
	const uint8_t *data; /* may hold an M_Key */
};

enum change_action { CHANGE_ADD = '+', CHANGE_REMOVE = '-', CHANGE_MODIFY = '~' };

/* One thing that happens to one port or switch. "+ gpu017 mlx5_0 joins research (full)". */
struct change {
	enum change_action action;
	enum finding_kind kind; /* what it is about, and the kind of finding that an audit makes of it */
	enum severity severity; /* of that finding */
	uint32_t port;
	const char *subject;
	const char *text;       /* "joins research (full)" */
	const char *summary;    /* the same for many subjects, without particulars: "join research (full)" */
	const char *drift;      /* what an audit says instead: "is not a member of research" */
	const char *disruption; /* what running jobs will notice, or NULL */
	struct position at;
	uint16_t pkey;         /* the partition joined, left or changed, or 0 */
	const char *partition; /* its name, for a change of a port; else NULL */
};

enum plan_kind {
	PLAN_ENFORCE, /* the Sets */
	PLAN_REVIEW,  /* the same, with the impact and the figures of the routes, for a person to read */
	PLAN_AUDIT,   /* judges the installed routes, and plans none. It is never executed */
	PLAN_REROUTE, /* only forwarding tables, which then need not wait for every port's settings to be worked out */
	PLAN_MULTICAST, /* only multicast tables, on the previous target. See plan_multicast() */
};

/* Which hosts are told to register with the SA again. */
enum reregistration {
	REREGISTER_NONE, /* no SA is running */
	REREGISTER_NEW,  /* those that get a new SM LID, or are activated */
	REREGISTER_ALL,  /* the SA has lost what they told it */
};

struct plan_inputs {
	struct target_inputs target;
	enum plan_kind kind;
	enum reregistration reregistration;
	bool routes_only; /* repair routes and bring links up, but leave the settings of ports that are Active */
	/* Both or neither: an earlier plan's, and at least what has changed since that was made. They only save time.
	 */
	const struct plan_basis *basis;
	const struct fabric_changes *changes;
};

/* It never changes once it has been returned. */
struct plan {
	struct arena *arena;
	const struct fabric *fabric; /* borrowed. Applying changes its attributes, but not its indexes */
	struct target *target;
	struct observed_routes observed;
	VEC(struct set) sets;       /* by stage and phase */
	VEC(struct change) changes; /* by kind, then subject */
	struct findings findings;   /* cabling, selectors, managers, fields not honoured; not the changes' own drift */
	struct findings installed;  /* for a review or an audit: what is wrong with the installed routes */
	struct route_quality before, after, rebalanced; /* `rebalanced` under `rebalance: manual` only */
	struct {
		const struct ring_share *before, *after, *rebalanced; /* each by the target's rings, or NULL */
	} rings;                                                      /* for a review */
	struct impact *impact;                                        /* for a review; else NULL */
	size_t disrupted_ports;
	size_t moved_entries; /* of forwarding tables: those that had a route, and get another or none */
	unsigned drain_ms;    /* the pause between phases of routes */
	bool ends_takeover;   /* it has every Set of STAGE_REWRITE that is due */

	struct plan_basis *basis; /* for the next plan; or NULL */
	bool is_shortcut;         /* it was made from the inputs' basis */
};

/*
 * Sends nothing, and changes none of its inputs. Fails if the fabric cannot hold the spec, or if the verifier rejects
 * the routes. A PLAN_REROUTE has no Sets unless its tables need no other Set before them.
 */
struct plan *plan_build(const struct plan_inputs *inputs, GError **error);
/* Whether a PLAN_REROUTE after this target is likely to have Sets, and so to be worth its time. */
bool plan_can_reroute(const struct target *previous);
/* Just the multicast tables, for a fabric that is otherwise as `target` left it. Takes a new reference to that. */
struct plan *plan_multicast(const struct fabric *fabric, struct target *target, const struct multicast_demand *demand,
			    const struct memory *memory, GError **error);
void plan_free(struct plan *plan);
typedef struct plan plan_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(plan_t, plan_free)

static inline struct scope plan_scope(const struct plan *plan)
{
	return (struct scope){ plan->target->spec, plan->fabric, plan->target->identity };
}

/* Adds the gate's objections, and one if the plan disrupts more ports than the gate's cap. */
void plan_list_objections(const struct plan *plan, struct findings *objections);
/* Adds the gate's refusals, and unless `allow_disruption`, those objections. */
void plan_list_refusals(const struct plan *plan, bool allow_disruption, struct findings *reasons);
/* Fails with the first of them. */
bool plan_passes_gate(const struct plan *plan, bool allow_disruption, GError **error);
/* Fails if the spec is not met even once every Set has worked: P_Keys are withheld, or links to silent devices down. */
bool plan_is_whole(const struct plan *plan, GError **error);
/* Adds what refuses an apply with no daemon: a fabric that another manager runs, duplicate GUIDs, and obstacles.h. */
void plan_list_hindrances(const struct plan *plan, struct findings *reasons);
/* Likewise: a manager that gives no SMInfo, but seems to be master. */
void plan_list_silent_masters(const struct plan *plan, struct findings *reasons);
/* Fails with the first of the reasons, if there is one. */
bool refuse_for(const struct findings *reasons, GError **error);

/* The tables that discovery must read for a plan of this spec: enum discover_tables. */
unsigned plan_tables_needed(const struct spec *spec);
/* What a survey adds to a review or an audit: enum vendor_topic. */
unsigned plan_topics_needed(const struct spec *spec);
const char *stage_name(enum stage stage);
