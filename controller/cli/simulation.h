/* The simulator as the --sim options describe it, for one-shot commands and for the daemon. */
#pragma once

#include "controller/cli/cli.h"
#include "controller/fabric/sim/sim.h"
#include "schema/fabric/snapshot.h"
#include "schema/spec/spec.h"

/* Whether --sim names the spec's own topology, and not a file. */
bool simulation_is_declared(const struct options *options);
/* Reads what --sim names. `spec` is needed only for a declared fabric. */
bool simulation_load(const struct options *options, const struct spec *spec, struct snapshot *snapshot, GError **error);
/* Takes over the fabric. */
struct sim *simulation_start(const struct options *options, struct fabric *fabric, enum sim_clock clock);
/* Writes --sim-save, if it was given. */
bool simulation_save(const struct options *options, struct sim *sim, const struct memory *memory, GError **error);
