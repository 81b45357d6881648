/* Where specs come from: the daemon's file, and the state directory. */
#pragma once

#include "controller/manager/daemon/configuration.h"

/* These two may be called by any thread. */
bool sources_load_file(const struct daemon_config *config, struct loaded_spec *loaded, GError **error);
bool sources_load_keys(const struct daemon_config *config, struct loaded_spec *loaded, GError **error);

/*
 * Makes the daemon's configuration from the newer of the two. `lost_its_spec` is set if nothing shows what was last in
 * force here.
 */
bool sources_start(struct daemon *daemon, bool *lost_its_spec, GError **error);
/*
 * What a reload of that file offers. One that has not changed says nothing new, so an apply that came after it stays,
 * and only the keys are read again. `is_changed` tells which.
 */
struct loaded_spec sources_choose_reload(const struct daemon *daemon, const struct loaded_spec *file, bool *is_changed);
