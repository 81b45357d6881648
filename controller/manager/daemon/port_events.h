/* Events that name the ports which they concern, so that the history can be searched by port. */
#pragma once

#include "controller/manager/daemon/parts.h"
#include "controller/reconcile/plan/plan.h"

struct port_events *port_events_new(void);
void port_events_free(struct port_events *events);

/* For an event's `ports`: a whole node for port 0, else the port and the far end of its link. */
json_t *event_ports_at(const struct daemon *daemon, struct port_place place);
/* The same for a port of the model's fabric, or of the one before. The next reroute names it too. */
json_t *event_ports_of_changed_link(struct daemon *daemon, const struct fabric *fabric, uint32_t port);
/* The same for a link or a switch that leaves service, or returns. */
json_t *event_ports_of_changed_place(struct daemon *daemon, struct port_place place);
/* Those that a plan changes, apart from their routes. NULL if they are many, which stands for the whole fabric. */
json_t *event_ports_of_plan(const struct daemon *daemon, const struct plan *plan);

/* A pass that only seeks a better balance follows from the same links as the one before. */
void port_events_begin_pass(struct daemon *daemon, bool is_rebalance);
/* Logs that the pass has moved so many forwarding entries, if any. */
void port_events_log_reroute(struct daemon *daemon, size_t entries, const char *cause);
