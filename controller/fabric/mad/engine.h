/* Requests of any management class, pipelined: bounded windows, with deadlines and retries of our own. */
#pragma once

#include "controller/fabric/mad/transport.h"

enum mad_outcome {
	MAD_ANSWERED,
	MAD_REFUSED, /* answered, with a status */
	MAD_SILENT,  /* no answer but Busy to any attempt; a Set may still have been carried out */
};

struct mad_reply {
	enum mad_outcome outcome;
	uint16_t status;
	unsigned attempts;  /* 0 if it was never sent */
	const uint8_t *mad; /* the whole answer, or NULL if silent */
	size_t length;
};

/* One attempt at a request. The engine fills in the versions, the class and the TID. */
struct mad_attempt {
	uint8_t mad[MAD_SIZE];
	struct mad_address to;
	unsigned timeout_ms; /* the engine's, unless this request needs longer */
};

/* A management class as one client speaks it. A request is the client's own struct, which the engine only copies. */
struct mad_client {
	uint8_t class, class_version;
	size_t request_size;
	size_t shortest_answer;
	unsigned busy_pause_ms; /* doubled for each attempt that has been answered with Busy, up to the timeout */
	/* After so many silences running, a queue's requests fail unsent until the next drain. 0: never. */
	uint8_t silences_to_give_up;
	/* Writes each attempt into a MAD of zeros. False withdraws the request, which ends as silent. */
	bool (*encode)(void *context, const void *request, struct mad_attempt *attempt);
	/* Called once for each request. May submit more. */
	void (*done)(void *context, const void *request, const struct mad_reply *reply);
};

struct mad_limits {
	unsigned window, window_per_queue, timeout_ms, retries;
};

/* For one thread. It takes every packet that its transport receives. */
struct mad_engine;

struct mad_engine *mad_engine_new(struct transport *transport, const struct mad_client *client, void *context,
				  struct mad_limits limits);
void mad_engine_free(struct mad_engine *engine);
typedef struct mad_engine mad_engine_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mad_engine_t, mad_engine_free)

/*
 * Puts a copy in the queue `id`, a small number. Queues are served in turn. The silence of a request that is `probing`
 * does not count against its queue. Outside a callback this may run the engine, so that the backlog stays bounded.
 */
void mad_engine_submit(struct mad_engine *engine, uint32_t id, bool probing, const void *request);
/* Runs until every request is done. If the transport broke, the rest were silent, and this fails. */
bool mad_engine_drain(struct mad_engine *engine, GError **error);
/* Lets time pass on the transport's clock. */
void mad_engine_pause(struct mad_engine *engine, unsigned milliseconds);
