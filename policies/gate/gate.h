/*
 * The gate: which P_Keys may be given, and whether a spec may come into force. It judges the step from what the fabric
 * holds, and what the outgoing spec would have it hold, to what the incoming one asks for. When in doubt it withholds
 * grants from the ports in doubt, and from no others. Every plan passes it.
 */
#pragma once

#include "policies/cabling/identity.h"
#include "policies/guardrails/tenant_joins.h"
#include "policies/partitions.h"

#define GATE_IF_MEANT "; if that is meant, apply with --allow-disruption"

enum gate_mode {
	GATE_ENFORCE,
	GATE_PAUSED, /* ports that are in service keep what they hold */
	GATE_DOUBT,  /* the same, and any other gets back only what it was seen to hold: the spec may be wrong */
	GATE_AUDIT,  /* nothing will be sent, so nothing is withheld */
};

/* An operator's word that a host is what it says it is. It counts only while the host gives this very name. */
struct accepted_name {
	uint64_t node_guid;
	char name[SMP_DATA_SIZE + 1];
	bool was_disputed; /* so a plan shows it. Any other is just the first that the host has given */
};

struct accepted_names {
	struct accepted_name *items;
	size_t count, capacity; /* a VEC */
};

/* Whose word counts for the delegated members. */
enum member_source {
	MEMBERS_RECORDED,
	MEMBERS_DOUBTED, /* the record too, but another manager may have a later one */
	MEMBERS_OF_FABRIC,
};

/* A zeroed one enforces a spec that is in force. */
struct gate_request {
	enum gate_mode mode;
	const char *doubt;           /* for GATE_DOUBT: why, and the remedy */
	bool spec_is_refused;        /* it only serves to route by, and is not to be remembered as in force */
	bool is_change;              /* the spec is yet to come into force, so objections are wanted */
	bool is_reviewed;            /* a person reads its plan, so the tenants that it joins are wanted too */
	bool is_undo;                /* it goes back on changes that got past the cap, so that does not stop it */
	const struct spec *outgoing; /* the one that it replaces; NULL if none is known */
	struct accepted_names names; /* borrowed */
	enum member_source members;
};

struct gate {
	const uint16_t **pkeys; /* as from partitions_compute(), less what is withheld */
	struct roster *roster;  /* to store before any Set */
	size_t waiting;         /* ports that do not get the spec's keys. Each has an error finding, unless paused */
	/* A bitset of ports whose links to silent devices must go down before any other comes up; or NULL. */
	uint64_t *severed;
	bool disputes_names;
	bool is_other_fabric; /* the file declares switches, and none is here */
	bool spec_is_refused; /* as in the request */
	bool contradicted;    /* with GATE_DOUBT: some host was left with other keys than the spec gives it */

	/* --allow-disruption lifts the objections and the cap, which only a change has. Nothing lifts the refusals. */
	struct findings objections, refusals;
	uint32_t max_disrupted_ports; /* the lower of the two specs', or NONE */
	bool cap_is_outgoing;
	struct tenant_joins tenant_joins; /* if the request is reviewed */

	const struct rest *rest; /* with GATE_ENFORCE: see rest.h. Else NULL */
};

/*
 * An earlier decision with GATE_ENFORCE, for the same names and settings, and the same fabric and roster but for the
 * P_Keys of the ports in `focus`.
 */
struct gate_base {
	const struct gate *gate;
	const struct spec *spec;
	const struct declared_keys *declared;
	uint64_t *focus; /* a bitset. It has both ends of each cable, and every port that was not at rest */
};

struct gate_inputs {
	const struct scope *scope;
	const struct memory *memory; /* the one that the scope's identity was resolved with */
	const struct gate_request *request;
	const uint16_t *const *declared; /* from partitions_compute() */
	uint32_t manager;                /* the port that `self` means */
	uint32_t today;
	const struct gate_base *base; /* with GATE_ENFORCE, or NULL. It saves time, and changes nothing */
};

/* The result lives in the arena. Adds the guardrails' findings too. Fails only on a runaway pattern. */
struct gate *gate_decide(struct arena *arena, const struct gate_inputs *inputs, struct findings *findings,
			 GError **error);

/*
 * The names that an apply accepts: all that are in dispute or unconfirmed. One that another host in sight gives too is
 * among them only with `even_shared`.
 */
struct accepted_names gate_names_to_accept(const struct scope *scope, bool even_shared);
