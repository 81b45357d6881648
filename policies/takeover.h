/* What a fabric may lose when fabctl replaces its manager. */
#pragma once

#include "schema/fabric/fabric.h"
#include "schema/fabric/finding.h"
#include "schema/spec/spec.h"
#include "schema/state/memory.h"

/* Some manager has handed out LIDs here, and fabctl remembers applying nothing. */
bool takeover_is_due(const struct fabric *fabric, const struct memory *memory);
/* The last master was no fabctl, as far as the memory and the switches tell. */
bool takeover_follows_stranger(const struct fabric *fabric, const struct memory *memory);
/* Whether the file keeps routes that may rest on another manager's path SLs, on some fabric. */
bool takeover_may_need_path_sls(const struct spec *spec);
/* Whether it does on this one, and a master is there to tell them. */
bool takeover_needs_path_sls(const struct spec *spec, const struct fabric *fabric, const struct memory *memory,
			     uint32_t today);
/* Warns of each feature of NVIDIA's manager that the hardware offers, and has not said to be off or on. */
void takeover_check(const struct fabric *fabric, struct findings *findings);
