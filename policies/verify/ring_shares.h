/* What rings get from finished tables when all run at once, in a model where flows share each link evenly. */
#pragma once

#include "policies/traffic/rings.h"
#include "policies/verify/verify.h"

struct ring_share {
	double bandwidth;       /* of its slowest flow, as a share of that flow's own link rate. NAN for an idle ring */
	LIST(uint32_t) sharers; /* the other rings that have a flow on one of its links, in rising order */
};

/* By ring, in the arena. */
struct ring_share *ring_shares_measure(struct arena *arena, const struct scope *scope, const struct tables *tables,
				       enum tables_origin origin, const struct rings *rings);
