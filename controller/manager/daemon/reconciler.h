/* The daemon's passes through the driver, on what has changed. */
#pragma once

#include "controller/manager/daemon/admission.h"

struct reconciler *reconciler_new(void);
void reconciler_free(struct reconciler *reconciler);

/* From here, the next pass counts its time. */
void reconciler_begin_work(struct daemon *daemon);
bool reconciler_is_due(const struct daemon *daemon);
/* One pass, as master. Fails if no plan can be made or a candidate is refused; then at most routes were repaired. */
bool reconciler_pass(struct daemon *daemon, const struct pass *pass, GError **error);
/* The same for an observer, which only reports. */
void reconciler_observe(struct daemon *daemon);
void reconciler_update_trees(struct daemon *daemon);
/*
 * Has the background plan the optional rebalance that is due, and executes it once that is ready. If it `yields`, a
 * command may need the background first.
 */
void reconciler_rebalance(struct daemon *daemon, bool yields);
/* Plans without sending anything, so that the next change of P_Keys finds a basis. If it `yields`, it does so later. */
void reconciler_renew_basis(struct daemon *daemon, bool yields);
/* Gives the model to views and to the SA. There must be a target. */
void reconciler_publish(struct daemon *daemon);
/* Asks for a pass if the exceptions of the file may have run out. */
void reconciler_check_date(struct daemon *daemon);
