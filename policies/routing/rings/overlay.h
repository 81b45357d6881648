/*
 * The detours, as a layer over the engine's tables. The engine never sees them: they are taken off the installed tables
 * before it runs, and laid on its result again. So a job that has ended leaves nothing behind.
 */
#pragma once

#include "policies/routing/engine.h"

/* The installed routes without the recorded detours. `earlier` may be NULL, and only saves time. */
struct routes *overlay_lift(struct blob_reader record, const struct overlay *earlier, const struct fabric *fabric,
			    const struct routes *installed);
/*
 * Once the engine has run: lays on its routes the recorded detours that still serve, chooses those of flows that are
 * new or have lost their path, and sets the result's `overlay`. The engine's memo must allow choices.
 */
void overlay_lay(struct routing_job *job, struct blob_reader record, const struct routes *installed);

/* What is to be remembered of it. */
GBytes *overlay_record(const struct overlay *overlay);
void overlay_unref(struct overlay *overlay);
