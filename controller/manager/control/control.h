/* The daemon's end of the control socket. */
#pragma once

#include "controller/manager/daemon/daemon.h"

struct control;

/* Serves on threads of its own. The daemon holds the directory's lock, and must outlive this. */
struct control *control_open(struct daemon *daemon, const char *state_dir, GError **error);
/* Waits for the requests in progress. */
void control_close(struct control *control);
typedef struct control control_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(control_t, control_close)

/* Carries out one request, whatever it holds, and returns its result. */
json_t *control_answer(struct daemon *daemon, const json_t *request, GError **error);
