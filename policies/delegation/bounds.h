/* What a delegation covers. */
#pragma once

#include "policies/cabling/select.h"
#include "schema/state/delegated.h"

/* A bitset of the hosts' ports that it may use, in the arena. NULL only after a runaway pattern. */
uint64_t *delegation_ports(struct arena *arena, const struct scope *scope, struct select_cache *cache,
			   const struct spec_delegation *delegation, struct findings *findings, GError **error);

/* The delegation that covers the partition, which must be the one that made it; or NULL. */
const struct spec_delegation *delegation_of(const struct spec *spec, const struct delegated_partition *partition);

/* A mask. Where the file lists none: SL 0 if SLs have a meaning on this fabric, and else all. */
uint16_t delegation_sls(const struct spec *spec, const struct spec_delegation *delegation);

/* The nearest settings that the delegation allows. */
struct delegated_qos delegation_limit_qos(const struct spec *spec, const struct spec_delegation *delegation,
					  struct delegated_qos qos);
