/* What the daemon knows of the fabric: as it has been read, and as the last pass left it. */
#pragma once

#include "controller/fabric/discover/discover.h"
#include "controller/manager/daemon/parts.h"
#include "controller/reconcile/plan/plan.h"
#include "schema/fabric/vendor.h"

/* The fabric as a pass left it. Any thread may read it, and nobody changes it. */
struct baseline {
	struct fabric *fabric;
	struct target *target; /* or NULL */
};

struct baseline *baseline_ref(struct baseline *baseline);
void baseline_unref(struct baseline *baseline);

typedef VEC(struct stuck_switch) stuck_list;

/* What the exclusions mean for discovery and for plans, beside the memory's holds. Only they change it. */
struct left_out {
	struct idmap set_aside; /* as in struct discover_options */
	stuck_list stuck;
};

struct model *model_new(void);
void model_free(struct model *model);

struct fabric *model_fabric(const struct daemon *daemon);
/* For the fabric as it was at the last pass; or NULL. */
struct target *model_target(const struct daemon *daemon);
/* Those of the last pass. */
struct findings *model_findings(const struct daemon *daemon);
struct left_out *model_left_out(const struct daemon *daemon);
/* Where the SLs that another master's SA has told are kept, until a pass has taken them over. */
struct path_sls **model_given_sls(const struct daemon *daemon);
/* For a plan of the current spec that moves only the routes that it must. */
struct plan_inputs model_plan_inputs(const struct daemon *daemon);
/* Gives them the basis, and what has changed since. They then serve only until the model is next read or written. */
void model_offer_basis(const struct daemon *daemon, struct plan_inputs *inputs);
/* Whether every node and port has the name and the use that it had for the basis. */
bool model_keeps_names(const struct daemon *daemon);
/* Names for the fabric as it is now, with the holds of `memory`. */
struct scope model_scope(const struct daemon *daemon, struct arena *arena, const struct memory *memory);
/* "leaf03:41" as the last pass knew it, else by description or GUID. Release with g_free(). */
char *model_name(const struct daemon *daemon, struct port_place place);

/* The tables that the daemon keeps up to date: enum discover_tables. */
unsigned model_tables(const struct daemon *daemon);
/* Reads what is unknown, with the tables named. */
bool model_discover(struct daemon *daemon, unsigned tables, GError **error);
/* For the model's fabric, or one apart. */
bool model_survey(const struct daemon *daemon, struct fabric *fabric, unsigned topics, GError **error);
/* The same into another model, or NULL if that fails. */
struct fabric *model_discover_apart(const struct daemon *daemon, unsigned tables, GError **error);
void model_forget_everything(struct daemon *daemon);
/* Takes over a copy of the fabric, in its place. */
void model_replace(struct daemon *daemon, struct fabric *copy);

/* Parts have been marked as unknown, to be read at the next chance. `cause` is "trap", "sweep" and so on, or NULL. */
void model_mark_stale(struct daemon *daemon, const char *cause);
/* Marks a node's ports. */
void model_suspect(struct daemon *daemon, uint32_t node, const char *cause);
/* Marks all of these nodes, so that their tables are compared too. */
void model_doubt_nodes(struct daemon *daemon, uint32_t first, uint32_t end, const char *cause);
bool model_is_stale(const struct daemon *daemon);
/* Reads what is marked. */
bool model_read_stale(struct daemon *daemon, GError **error);
/* Ends a round of such reading: notes whether the fabric differs from the baseline. */
void model_compare(struct daemon *daemon);
bool model_has_changed(const struct daemon *daemon);
/* The cause of the last round, or NULL. */
const char *model_noticed_by(const struct daemon *daemon);

/* A pass has dealt with every difference, and leaves this target, or none. Clears the findings and the basis. */
void model_settle(struct daemon *daemon, struct target *target);
/* That of a plan which was made after model_offer_basis(), and which the memory has been told of; or NULL. */
void model_set_basis(struct daemon *daemon, struct plan_basis *basis);
/* Rises with each pass, and with whatever else makes an earlier plan out of date. */
uint64_t model_generation(const struct daemon *daemon);
void model_advance(struct daemon *daemon);

/* Takes a new baseline. */
void model_freeze(struct daemon *daemon);
void model_drop_baseline(struct daemon *daemon);
/* Either may be NULL. */
struct baseline *model_baseline(const struct daemon *daemon);
const struct fabric *model_before(const struct daemon *daemon);
/* The fabric of the last baseline that had a target; or NULL. */
const struct fabric *model_last_fit(const struct daemon *daemon);
