/* What a change of routes replaced, from which the routes of an earlier time can be followed again. */
#pragma once

#include "policies/cabling/identity.h"
#include "schema/state/memory.h"

/* A switch used to forward the LID by this port. */
struct moved_entry {
	uint64_t switch_guid;
	uint16_t lid;
	uint8_t port_number;
};

/* A link between switches that left service. */
struct lost_link {
	struct port_place ends[2];
	char names[2][SMP_DATA_SIZE + 1]; /* of the switches, which may be gone when it is read. Inert */
	bool is_held;                     /* drained or disabled, as against down */
};

/* What a new spec can do to a port in service that may slow its traffic. These are stored. */
enum setting_change { LOWER_MTU, OTHER_LANES, FEWER_PARTITIONS, SETTING_CHANGE_COUNT };

struct changed_port {
	struct port_place place;
	enum setting_change change;
};

struct reroute {
	int64_t time_ms;   /* Unix time */
	uint64_t revision; /* that came into force with it, or 0 */
	bool is_routine;   /* for a job or a client's partition, with no link lost */
	VEC(struct lost_link) lost;
	VEC(struct moved_entry) moved;
	size_t moved_count;               /* if that is more than `moved` holds, they were too many to keep */
	VEC(struct changed_port) changed; /* by the revision */
};

/*
 * Fills in the entries and the links. Routes that are new, or lead to a port that has gone, have not moved.
 * `dropped` has, by port_place_id(), both ends of the links that went down in between, which may be up again.
 */
void reroute_between(const struct fabric *before, const struct scope *after, const struct idmap *dropped,
		     struct reroute *reroute);
/* For a new spec: fills in `changed`. */
void reroute_add_settings(const struct fabric *before, const struct fabric *after, struct reroute *reroute);
void reroute_clear(struct reroute *reroute);

/* The stored form, which lacks the time and `is_routine`. */
GBytes *reroute_encode(const struct reroute *reroute);
/* False if it is damaged. Call reroute_clear() either way. */
bool reroute_decode(GBytes *bytes, struct reroute *reroute);
