/* Answers other managers' calls about this one's log, without waiting for the loop. For whoever reads the device. */
#pragma once

#include "controller/manager/agent/responder.h"
#include "controller/reconcile/state/revision_log.h"
#include "policies/divergence.h"

/* It wakes the loop through the responder, whose `self` has the keys. */
struct replica *replica_new(struct revision_log *log, struct transport *transport, struct responder *responder);
void replica_free(struct replica *replica);

/* False if the SMP is not of such a call. If it is and is refused, `error` says why. */
bool replica_receive(struct replica *replica, const struct mad_packet *packet, GError **error);

/* What the log has after revision `fork`, as against one that ends with `other_head`. */
struct log_tail replica_read_tail(struct revision_log *log, uint64_t fork, const char *other_head);
