/* The built-in fabric. It answers the same MAD bytes as hardware, as strictly. Safe from any thread. */
#pragma once

#include "controller/mad/transport.h"
#include "schema/fabric/fabric.h"

struct sim;

/* A virtual clock jumps ahead whenever a receive() would wait, so timeouts cost no real time. */
enum sim_clock { SIM_CLOCK_VIRTUAL, SIM_CLOCK_REAL };

/* Takes over the fabric. Tables that it does not know start as a device's do at power-on. */
struct sim *sim_new(struct fabric *fabric, enum sim_clock clock);
/* Close its transports first. */
void sim_free(struct sim *sim);
typedef struct sim sim_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sim_t, sim_free)

/* The devices as they are now, for tests and snapshots. Its indexes never change. Read it only while all is quiet. */
struct fabric *sim_fabric(struct sim *sim);

/* Attaches to an endport of sim_fabric(), or to its local port for NONE. Any number may be open. */
struct transport *sim_attach(struct sim *sim, uint32_t port);

/* A zeroed one is a perfect fabric. */
struct sim_faults {
	uint32_t seed;
	double loss; /* of each request and each response */
	double trap_loss;
	unsigned max_delay_ms; /* so packets are reordered too */
	uint64_t sets_allowed; /* if not 0: after this many more Sets, the sender's transport breaks */
};

void sim_set_faults(struct sim *sim, const struct sim_faults *faults);

/* Events, by the indexes of sim_fabric(). Each raises PortStateChange and traps as a device would. */
void sim_unplug(struct sim *sim, uint32_t port);
void sim_plug(struct sim *sim, uint32_t port, uint32_t peer);
/* Off takes its links down. On brings them back, with everything that a manager had set forgotten. */
void sim_power(struct sim *sim, uint32_t node, bool on);
/* The node keeps its links and forwards data, but neither answers nor relays an SMP. */
void sim_silence(struct sim *sim, uint32_t node, bool silent);
