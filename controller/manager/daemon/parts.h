/*
 * The daemon's modules. Each keeps its state in a struct of its own, and calls only those above it in this list;
 * contrib/lint keeps them from calling each other in a circle. Unless noted, only the loop's thread calls them.
 */
#pragma once

#include <stdatomic.h>

#include "controller/manager/agent/dispatcher.h"
#include "controller/manager/agent/responder.h"
#include "controller/manager/daemon/config.h"
#include "controller/manager/daemon/journal.h"
#include "controller/manager/daemon/view.h"

struct daemon {
	struct daemon_config config;
	struct daemon_counters counters;
	struct journal *journal;
	atomic_bool stopping;

	/* The manager's own port. */
	struct dispatcher *dispatcher;
	struct transport *transport;
	struct smp_pipeline *smp;
	struct responder *responder;
	struct replica *replica;
	struct sa *sa;

	struct agenda *agenda;                   /* what is due, and when */
	struct alarms *alarms;                   /* the daemon's own faults */
	struct storage *storage;                 /* the state directory: the memory and the log */
	struct role_machine *role;               /* master, standby and so on */
	struct configuration *configuration;     /* the spec in force */
	struct model *model;                     /* what is known of the fabric */
	struct port_events *port_events;         /* the ports that events name */
	struct exclusions *exclusions;           /* what is left out of service */
	struct trust *trust;                     /* which other managers count */
	struct peers *peers;                     /* those managers */
	struct succession *succession;           /* whether one of them may have had a newer spec */
	struct own_key *own_key;                 /* the generated M_Key */
	struct leases *leases;                   /* M_Key leases */
	struct sa_sync *sa_sync;                 /* what the SA is told, and has been told */
	struct watch *watch;                     /* noticing change */
	struct views *views;                     /* what other threads read */
	struct election *election;               /* changing the role */
	struct background *background;           /* a slow plan, on another thread */
	struct reconciler *reconciler;           /* passes of the driver */
	struct commands *commands;               /* what other threads ask for */
	struct delegates *delegates;             /* what clients of delegations ask for */
	struct virtual_members *virtual_members; /* where their virtual functions are */
	struct loop *loop;
};

/* Unix time in milliseconds. */
static inline int64_t daemon_time(const struct daemon *daemon)
{
	return daemon->config.clock ? daemon->config.clock(daemon->config.context) : g_get_real_time() / 1000;
}

static inline uint64_t daemon_now(const struct daemon *daemon)
{
	return daemon->transport->ops->now(daemon->transport);
}
