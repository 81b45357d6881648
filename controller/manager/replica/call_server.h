/* The callee's end of call.h. For one thread at a time. */
#pragma once

#include "controller/manager/replica/call.h"

/* Gets each request that has come whole and authentic, once, and returns the answer. */
typedef GBytes *call_handler(void *context, GBytes *request);

struct call_server *call_server_new(call_handler *handler, void *context);
void call_server_free(struct call_server *server);

/* Whether an attribute's bytes are meant for this. */
bool call_server_takes(const uint8_t *packet);
/* Turns the packet into its answer. One that is forged or replayed is the error, and changes nothing. */
bool call_server_answer(struct call_server *server, const struct call_key *key, uint64_t port_guid, uint64_t now_ms,
			uint8_t *packet, GError **error);
