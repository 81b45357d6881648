/* SL-to-VL maps and VL arbitration, compiled from classes or taken from raw tables. */
#pragma once

#include "policies/cabling/identity.h"
#include "schema/fabric/routes.h"

enum { VLARB_MAX_ENTRIES = 2 * VLARB_BLOCK_SIZE };
enum priority { PRIORITY_LOW, PRIORITY_HIGH };

struct arbitration {
	bool managed;
	unsigned count;
	struct vlarb_entry entries[VLARB_MAX_ENTRIES];
};

struct port_tables {
	bool has_sl2vl, has_high_limit;
	uint8_t sl2vl[SL_COUNT];
	uint8_t high_limit;
	struct arbitration arbitration[2]; /* by enum priority */
};

enum port_type port_type_of(const struct fabric *fabric, uint32_t port);
/* What the file asks of a type of port, where routing takes no lanes of its own. */
struct port_tables qos_tables_of(const struct spec *spec, enum port_type type);

struct qos_plan;

/* The SLs and VLs that each class can spare for routing lanes. */
struct lane_budget {
	unsigned sls, vls;
};
struct lane_budget qos_lane_budget(const struct scope *scope);
/* The arithmetic behind it, as a clause; in the arena. */
const char *qos_explain_budget(struct arena *arena, const struct scope *scope);

/* Whether the spec has SL-to-VL maps or arbitration managed, so that they must be read before planning. */
bool qos_manages_tables(const struct spec *spec);

/* Gives each class the lanes that the routes use. The result lives in the arena and borrows the routes. */
struct qos_plan *qos_compile(struct arena *arena, const struct scope *scope, const struct routes *routes,
			     struct findings *findings, GError **error);

/* The SL for traffic of the class with SL `class_sl`, on a path whose lane SL is `lane`. */
unsigned qos_service_level(const struct qos_plan *plan, unsigned class_sl, unsigned lane);

/*
 * The tables of a port that runs `vls` lanes. Each returns false where the table is not managed. `in` is the input
 * port on a switch, else 0; `block` counts from 0.
 */
bool qos_sl2vl(const struct qos_plan *plan, const struct fabric *fabric, uint32_t port, unsigned in, unsigned vls,
	       uint8_t table[SL2VL_SIZE]);
bool qos_vlarb(const struct qos_plan *plan, const struct fabric *fabric, uint32_t port, unsigned block, unsigned vls,
	       uint8_t table[SMP_DATA_SIZE]);
bool qos_high_limit(const struct qos_plan *plan, const struct fabric *fabric, uint32_t port, unsigned *limit);
