/* What the simulator's files share. Every function here runs with the simulator locked. */
#pragma once

#include <pthread.h>

#include "controller/fabric/sim/sim.h"
#include "schema/fabric/attribute_table.h"

/* A MAD on its way. */
struct message {
	GList link;                 /* in an inbox */
	struct mad_address address; /* where it goes; once routed, where it came from */
	uint32_t port;              /* the endport that sends it; once routed, the port by which it arrived */
	uint32_t held_node;         /* the node whose VL15 queue it occupies until it is read, or NONE */
	uint64_t held_at;
	bool timed_out;
	uint8_t skipped_hops; /* of its return path, for an answer that starts part of the way back */
	size_t length;
	uint8_t data[]; /* at least MAD_SIZE bytes */
};

enum event_kind { EVENT_DEPARTURE, EVENT_TIMEOUT, EVENT_TRAINING, EVENT_LINK_TRAP };

struct event {
	uint64_t due, serial;
	enum event_kind kind;
	struct message *message; /* owned: what departs, or the header that reports a timeout */
	uint32_t subject;        /* a port, or a node for a trap */
	struct attachment *attachment;
	uint64_t transaction;
	GSequenceIter *place;
};

/* A transport. */
struct attachment {
	struct transport transport;
	struct sim *sim;
	uint32_t port;
	uint32_t id; /* the upper half of its requests' TIDs */
	bool serving, broken;
	GQueue inbox;
	struct message *lent; /* what receive() last returned */
	GHashTable *awaited;  /* by transaction: its timeout event */
	uint64_t sending;     /* the transaction now inside send(), until it is answered; else 0 */
	/* For the virtual clock. */
	bool has_reader;
	pthread_t thread;  /* the latest to receive */
	int64_t last_used; /* real time */
	bool waiting;
	uint64_t deadline;
};

/* What a device holds beyond `struct port` and `struct node`. */
struct port_extra {
	struct link_rate cable; /* the best that its link trains to; zero if it never had one */
	uint64_t lease_expiry;  /* or 0 */
	uint64_t trained_at;    /* when the training under way ends */
	uint64_t *counters;     /* NULL while all are zero */
	uint8_t *alias_guids;   /* GUIDInfo blocks, or NULL */
};

struct node_extra {
	bool off, silent, trap_due;
	struct sim_defect defect;
	struct sim_quirks quirks;
	unsigned queued; /* SMPs taken at `queued_at` whose answers have not been read */
	uint64_t queued_at;
};

struct sim {
	struct fabric *fabric;
	struct port_extra *ports;
	struct node_extra *nodes;
	VEC(struct attachment *) attachments;
	uint32_t last_attachment_id;

	pthread_mutex_t mutex;
	pthread_cond_t changed;
	unsigned depth; /* of sim_lock() */
	enum sim_clock clock;
	int64_t started; /* real time */
	uint64_t now, next_due, event_serial;
	GSequence *events;

	struct sim_faults faults;
	GRand *rand;
	struct sim_totals totals;
	sim_observer *observer;
	void *observer_context;
};

/* A Get or Set at a device's agent. A handler leaves the attribute in `reply`, which starts zeroed. */
struct access {
	struct sim *sim;
	struct node *node;
	uint32_t arrival; /* the port it came in by */
	uint32_t port;    /* starts as the endport; a handler moves it to the port that the modifier names */
	uint32_t modifier;
	const uint8_t *wanted; /* NULL for a Get */
	uint8_t *reply;
};

enum { STATUS_UNSUPPORTED = UMAD_STATUS_ATTR_NOT_SUPPORTED, STATUS_INVALID = UMAD_STATUS_INVALID_ATTR_VALUE };

static inline bool message_is_smp(const struct message *message)
{
	unsigned class = field_get(message->data, MAD_CLASS);

	return class == UMAD_CLASS_SUBN_DIRECTED_ROUTE || class == UMAD_CLASS_SUBN_LID_ROUTED;
}

static inline bool message_is_directed(const struct message *message)
{
	return field_get(message->data, MAD_CLASS) == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

static inline bool message_is_response(const struct message *message)
{
	unsigned method = field_get(message->data, MAD_METHOD);

	return method & UMAD_METHOD_RESP_MASK || method == UMAD_METHOD_TRAP_REPRESS;
}

static inline struct node_extra *sim_node_of(const struct sim *sim, uint32_t port)
{
	return &sim->nodes[fabric_port(sim->fabric, port)->node];
}

static inline bool sim_link_is_up(const struct sim *sim, uint32_t port)
{
	return port_get(sim->fabric, port, PI_STATE) >= PORT_INIT;
}

static inline bool sim_chance(struct sim *sim, double probability)
{
	return probability > 0 && g_rand_double(sim->rand) < probability;
}

/* clock.c */
enum { SIM_EPOCH_MS = 1000 }; /* the clock's first reading: callers may take 0 for "never" */
void clock_init(struct sim *sim);
void clock_clear(struct sim *sim);
struct event *clock_schedule(struct sim *sim, uint64_t delay_ms, struct event event);
void clock_cancel(struct event *event);
/* Returns when something may have changed, and at the attachment's deadline at the latest. */
void clock_wait(struct sim *sim, struct attachment *attachment);

/* attachment.c. Whatever takes a message, here and below, owns it from then on. */
struct message *message_new(uint32_t port, const uint8_t *data, size_t length);
struct attachment *attachment_at(const struct sim *sim, uint32_t endport, bool serving);
void attachment_enqueue(struct attachment *attachment, struct message *message);
/* False, and the message is not taken, unless a transport at its port awaits it. */
bool attachment_take_response(struct sim *sim, struct message *message);
void attachment_time_out(struct event *event);
void attachment_break(struct attachment *attachment);

/* forward.c */
/* Sends from message->port, subject to loss and delay. */
void forward_send(struct sim *sim, struct message *message);
void forward_now(struct sim *sim, struct message *message);

/* agent.c */
void agent_receive(struct sim *sim, struct message *message);
/* For a directed route whose last hop left by a port with a recorded fault. */
void agent_imitate_fault(struct sim *sim, struct message *message, uint32_t port);
void agent_raise_trap(struct sim *sim, uint32_t endport, unsigned number, unsigned change_flags);
struct manager *agent_recorded_manager(const struct sim *sim, uint32_t endport);

/* links.c */
void link_take_down(struct sim *sim, uint32_t port);
/* Takes the link down, and starts training it again. */
void link_restart(struct sim *sim, uint32_t port);
/* Brings the link up if both ends are polling and agree on a rate. */
void link_train(struct sim *sim, uint32_t port);

/* port_info.c and tables.c. Each returns the status. */
uint16_t access_port_info(struct access *access);
uint16_t access_switch_info(struct access *access);
uint16_t access_lft(struct access *access);
uint16_t access_mft(struct access *access);
uint16_t access_pkeys(struct access *access);
uint16_t access_sl2vl(struct access *access);
uint16_t access_vlarb(struct access *access);
uint16_t access_guids(struct access *access);

/* performance.c */
uint16_t performance_answer(struct sim *sim, struct message *message);
void performance_count(struct sim *sim, uint32_t port, unsigned counter);

/* vendor.c */
bool vendor_is_addressed(const struct message *message);
/* False if the request is to be dropped. */
bool vendor_answer(struct sim *sim, struct message *message, uint16_t *status);
/* Sets the capability bits that go with what the port's record holds. */
void vendor_advertise(struct sim *sim, uint32_t port);
