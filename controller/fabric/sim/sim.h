/* The built-in fabric. It answers the same MAD bytes as hardware, as strictly. Safe from any thread. */
#pragma once

#include "controller/fabric/mad/transport.h"
#include "schema/fabric/counters.h"
#include "schema/fabric/vendor.h"

struct sim;

/*
 * A virtual clock jumps ahead whenever a receive() would wait, so timeouts cost no real time. While another thread
 * that has lately used a transport is busy outside receive(), it runs at real speed instead, so that it can answer.
 */
enum sim_clock { SIM_CLOCK_VIRTUAL, SIM_CLOCK_REAL };

/* Takes over the fabric. Tables that it does not know start as a device's do at power-on. */
struct sim *sim_new(struct fabric *fabric, enum sim_clock clock);
/* Close its transports first. */
void sim_free(struct sim *sim);
typedef struct sim sim_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sim_t, sim_free)

/*
 * The devices as they are now, for tests and snapshots. Its indexes never change. Read it only while all is quiet, or
 * between sim_lock() and sim_unlock(). SL2VL and VLArb tables that were never read or set are NULL.
 */
struct fabric *sim_fabric(struct sim *sim);
/* Holds the fabric still. These nest, and everything here but receive() may be called in between. */
void sim_lock(struct sim *sim);
void sim_unlock(struct sim *sim);

/* Attaches to an endport of sim_fabric(), or to its local port for NONE. Any number may be open. */
struct transport *sim_attach(struct sim *sim, uint32_t port);

/*
 * For a test that reads several transports on one thread, and so can wait in none: moves a virtual clock on to the next
 * thing that happens, by at most wait_ms. Returns the time. An observer may call it only with 0.
 */
uint64_t sim_skip(struct sim *sim, unsigned wait_ms);

enum { SIM_VL15_DEPTH = 16, SIM_TRAINING_MS = 20 /* from Down back to Init */ };

/* A zeroed one is a perfect fabric. */
struct sim_faults {
	uint32_t seed;
	double loss; /* of each request and each response */
	double trap_loss;
	unsigned max_delay_ms;    /* so packets are reordered too */
	uint64_t sets_allowed;    /* if not 0: after this many more Sets, the sender's transport breaks */
	unsigned vl15_depth;      /* SMPs that a node holds at once, if not SIM_VL15_DEPTH; the excess vanishes */
	bool lose_bounce_replies; /* a Set that restarts the link it came by gets no answer */
};

void sim_set_faults(struct sim *sim, const struct sim_faults *faults);

/* Events, by the indexes of sim_fabric(). Each raises PortStateChange and traps as a device would. */
void sim_unplug(struct sim *sim, uint32_t port);
void sim_plug(struct sim *sim, uint32_t port, uint32_t peer);
/*
 * Off takes its links down. On brings them back, with everything that a manager had set forgotten.
 * Transports attached to the node break.
 */
void sim_power(struct sim *sim, uint32_t node, bool on);
/* The node keeps its links and forwards data, but neither answers nor relays an SMP. */
void sim_silence(struct sim *sim, uint32_t node, bool silent);

enum sim_manner {
	SIM_OBEYS,
	SIM_REFUSES,  /* answers with a status */
	SIM_IGNORES,  /* answers with what it held before */
	SIM_PRETENDS, /* answers with what it was sent */
	SIM_DROPS,    /* does not answer */
};

/* How a node fails to carry out Sets. It answers Gets and relays as before. */
struct sim_defect {
	enum sim_manner manner;
	uint16_t attribute; /* 0 for all */
	double obedience;   /* the chance that a Set works all the same */
};

/* It lasts, power cycles included, until another replaces it. */
void sim_set_defect(struct sim *sim, uint32_t node, struct sim_defect defect);

/* Ways in which a device may differ from the usual one, and still be in order. A zeroed one has none. */
struct sim_quirks {
	unsigned get_ms, set_ms;    /* how long it takes to answer an SMP */
	bool lft_ends_at_top;       /* it refuses blocks above LinearFDBTop */
	bool refuses_multicast_top; /* although it advertises it */
	bool hides_extended_speeds; /* from a Get whose modifier does not ask for them */
	bool drops_unknown; /* it lets the attributes of vendor.h that it lacks time out, and does not refuse them */
	bool vport_index_is_low; /* it looks for a vport's index in the low half of a modifier */
};

void sim_set_quirks(struct sim *sim, uint32_t node, struct sim_quirks quirks);
/* As root on a host can. Raises trap 144. */
void sim_describe(struct sim *sim, uint32_t node, const char *description);
/* The performance class reports the value, saturated in any field that is too narrow for it. */
void sim_set_counter(struct sim *sim, uint32_t port, unsigned counter, uint64_t value);

/* Gives a device an attribute that only some have, as it would send it. */
void sim_set_vendor(struct sim *sim, uint32_t port, enum vendor_item item, uint32_t index, const uint8_t *data);

/* Since sim_new(). */
struct sim_totals {
	uint64_t gets, sets;  /* SMPs that a device's agent took, repeats included; SMInfo is not the agent's */
	uint64_t refused;     /* of those, answered with a status */
	uint64_t overflows;   /* SMPs that met a full VL15 queue */
	uint64_t bad_keys;    /* SMPs dropped for their M_Key */
	uint64_t reregisters; /* PortInfo Sets with ClientReregister */
	uint64_t traps, represses;
	uint64_t vendor_requests; /* of any class, for the attributes of vendor.h. They are not among `gets` */
};

struct sim_totals sim_totals(struct sim *sim);

/* A Set that a device has just carried out, or refused. */
struct sim_set {
	uint32_t node;
	uint32_t port; /* the port that the modifier names; for a whole node's attribute, the endport */
	uint16_t attribute, status;
	uint32_t modifier;
	const uint8_t *data; /* SMP_DATA_SIZE bytes, as sent */
};

/* Runs on the thread that caused the Set, as if between sim_lock() and sim_unlock(). */
typedef void sim_observer(struct sim *sim, const struct sim_set *set, void *context);
/* NULL removes it. */
void sim_observe(struct sim *sim, sim_observer *observer, void *context);
