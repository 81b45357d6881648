/* The subnet managers on a fabric, against those that the file allows. */
#pragma once

#include "policies/cabling/identity.h"

/* Adds a `manager` finding for each. Fails only on a runaway pattern. */
bool managers_check(const struct scope *scope, struct findings *findings, GError **error);
/* How many say that they are master. */
unsigned managers_count_masters(const struct fabric *fabric);
/* The port of the first that does, or else the local port. */
uint32_t managers_master_port(const struct fabric *fabric);
