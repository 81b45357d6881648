/*
 * Entries that were changed after the engine had made them. The engine is shown its own in their place, or it would
 * take the tables for another manager's, and route afresh.
 */
#pragma once

#include "schema/base/blob.h"
#include "schema/fabric/routes.h"

/* Appends those in which `amended` differs from `own`. False, with nothing appended, if there are none. */
bool amendments_store(const struct routes *own, const struct routes *amended, GByteArray *blob);
/* Takes them off the end of the reader. */
struct blob_reader amendments_split(struct blob_reader *reader);
/* The installed routes, with the engine's own entry wherever a switch holds the amended one. */
struct routes *amendments_undo(struct blob_reader amendments, const struct fabric *fabric,
			       const struct routes *installed);
