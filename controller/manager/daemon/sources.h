/* Where specs come from: the daemon's file or branch, the state directory, and the log. */
#pragma once

#include "controller/manager/daemon/configuration.h"

/* These three may be called by any thread. */
bool sources_load_file(const struct daemon_config *config, struct loaded_spec *loaded, GError **error);
bool sources_load_keys(const struct daemon_config *config, struct loaded_spec *loaded, GError **error);
bool sources_load_commit(const struct daemon_config *config, const struct commit *commit, struct loaded_spec *loaded,
			 GError **error);
/* A revision's spec. It overrides the daemon's file as that is now. */
bool sources_load_revision(const struct daemon *daemon, const struct revision *revision, struct loaded_spec *loaded,
			   GError **error);
/* The one in force as a candidate, with its keys read again if they can be. If not, `error` says why. */
struct loaded_spec sources_reload_keys(const struct daemon *daemon, GError **error);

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
