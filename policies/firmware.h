/* Each device's firmware against topology.firmware. */
#pragma once

#include "policies/cabling/identity.h"

/* Adds nothing unless the devices have been asked. Fails only on a runaway pattern. */
bool firmware_check(const struct scope *scope, struct findings *findings, GError **error);
