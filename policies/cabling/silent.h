/* Hosts that hold their link up but do not answer. They may still carry traffic, under the keys that they had. */
#pragma once

#include "policies/cabling/identity.h"

/* Whether this is a switch port that has a P_Key table, and such a host behind it. */
bool port_faces_silent_host(const struct scope *scope, uint32_t port);
/* False only if the selectors cannot mean the host behind that port, whatever it would say of itself. */
bool silent_host_may_match(const struct scope *scope, uint32_t port, const struct selectors *selectors);
/* True only if they mean whatever host is behind that port, by its place. */
bool silent_host_must_match(const struct scope *scope, uint32_t port, const struct selectors *selectors);
