/* A simulated fabric with the whole pipeline in front of it. Whatever should work fails the test if it does not. */
#pragma once

#include "controller/fabric/discover/discover.h"
#include "controller/fabric/sim/sim.h"
#include "controller/reconcile/execute/apply.h"

struct lab {
	struct sim *sim;
	struct fabric *devices; /* sim_fabric(): the truth, which never goes through fabctl's own reading */
	struct transport *transport;
	struct smp_pipeline *smp;
	struct fabric *seen;
	struct spec *spec;
	struct memory *memory;
	struct keyring keyring;
	struct target *previous; /* the last applied since the restart, as a daemon would have it; or NULL */
};

/* Takes over the fabric. The spec starts as `version: 1`. */
struct lab *lab_new(struct fabric *devices);
void lab_free(struct lab *lab);
typedef struct lab lab_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(lab_t, lab_free)

/* The text follows "version: 1". */
void lab_declare(struct lab *lab, const char *yaml);
/* As a new process would: a new transport, and nothing seen yet. */
void lab_restart(struct lab *lab);
/* Brings `seen` up to date with what its `known` bits say is stale. */
void lab_update(struct lab *lab);
/* Plans what has been seen. */
struct plan *lab_try_plan(struct lab *lab, GError **error);
bool lab_try_apply(struct lab *lab, const struct plan *plan, GError **error);
/* Each of these restarts and discovers first. */
struct plan *lab_plan(struct lab *lab);
/* Returns the Sets sent. */
size_t lab_apply(struct lab *lab);
/* That planning fails with an error that contains this. */
void lab_expect_refusal(struct lab *lab, const char *part);
/* That a plan is empty, and the installed routes sound. */
void lab_expect_settled(struct lab *lab);

/* A PortInfo field of the simulated device with this description. */
uint32_t lab_field(const struct lab *lab, const char *description, unsigned port_number, unsigned field);
