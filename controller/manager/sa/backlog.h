/* A thread for the queries that take long, so that paths and joins never wait behind a table. */
#pragma once

#include "controller/fabric/mad/transport.h"

struct backlog;

/* `cancelled` is atomic, and is set when the answer is no longer wanted. */
typedef void backlog_handler(void *context, const struct mad_packet *packet, const int *cancelled);

struct backlog *backlog_new(backlog_handler *handle, void *context);
/* Drops what is waiting. */
void backlog_free(struct backlog *backlog);
/* Copies the packet. False if that requester has too many waiting, or this one already. */
bool backlog_add(struct backlog *backlog, unsigned requester, const struct mad_packet *packet);
