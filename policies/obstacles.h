/* What NVIDIA's manager has set up, fabctl cannot keep up, and a takeover would therefore break. */
#pragma once

#include "policies/cabling/identity.h"

#define OBSTACLES_OVERRIDE "`subnet.manager.force_takeover: true` goes ahead all the same"

/*
 * Adds a finding of the kind FINDING_TAKEOVER for each sort, with the steps that remove it: an error, unless the file
 * forces the takeover. Virtual ports count only `after_stranger`, since an earlier takeover has settled their fate.
 */
void obstacles_find(const struct scope *scope, bool after_stranger, struct findings *findings);
/* Whether it would add any. */
bool obstacles_exist(const struct fabric *fabric, bool after_stranger);

/* Warns of the planes that are cabled, and that fabctl leaves down. */
void obstacles_note_idle_planes(const struct scope *scope, struct findings *findings);
/* Warns if traffic may take other ways than the installed linear tables say, and returns whether it may. */
bool obstacles_hide_routes(const struct scope *scope, struct findings *findings);
