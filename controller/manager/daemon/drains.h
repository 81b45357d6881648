/* Links and switches that are drained or disabled for a reason that is not in the file. None may cut a host off. */
#pragma once

#include "controller/manager/daemon/exclusions.h"

/* By either end of the link, whatever the cause; or NULL. */
struct exclusion *drains_find(const struct daemon *daemon, struct port_place place);
/* Whether an operator has drained the link on a port of that fabric, or a switch at one of its ends. */
bool drains_cover_work(const struct daemon *daemon, const struct fabric *fabric, uint32_t port);
/* Refuses unless it is within its cap, and leaves every host connected and the routes sound. */
bool drains_add(struct daemon *daemon, const struct hold *hold, GError **error);
void drains_release(struct daemon *daemon, struct exclusion *row, const char *why);
/* Passes a switch's drain on to its replacement, and releases those that have become some host's only way. */
void drains_review(struct daemon *daemon);
