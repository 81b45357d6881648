/*
 * The control socket. A connection carries one request, {"version", "command", ...}, and one reply, {"version",
 * "result"} or {"version", "error"}. Each is a line of JSON.
 */
#pragma once

#include <jansson.h>

#include "schema/base/error.h"

enum { PROTOCOL_VERSION = 1 };

#define CONTROL_SOCKET_NAME "control.sock"

/* Each returns a descriptor, or -1 with errno set. Listening replaces a stale socket, so hold the directory's lock. */
int protocol_connect(const char *state_dir);
int protocol_listen(const char *state_dir);

/* Whether the process at the other end belongs to this user or to root. */
bool protocol_peer_is_trusted(int socket);

/* Adds the version to `message`. */
bool protocol_send(int socket, json_t *message, GError **error);
/* An object of our version. */
json_t *protocol_receive(int socket, GError **error);
json_t *protocol_parse(const char *line, size_t length, GError **error);
