/* The daemon's end of the control socket. */
#pragma once

#include "controller/manager/daemon/daemon.h"
#include "controller/manager/monitor/monitor.h"

struct control;

/* Serves on threads of its own. The daemon holds the directory's lock, and it and the monitor must outlive this. */
struct control *control_open(struct daemon *daemon, struct monitor *monitor, const char *state_dir, GError **error);
/* Waits for the requests in progress. */
void control_close(struct control *control);
typedef struct control control_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(control_t, control_close)

/* Carries out one request for the daemon itself, whatever it holds, and returns its result. */
json_t *control_answer(struct daemon *daemon, const json_t *request, GError **error);
