/* Discovery: reads whatever the model does not know. It sends no Set. */
#pragma once

#include "controller/fabric/mad/pipeline.h"
#include "schema/fabric/attribute_table.h"
#include "schema/state/keyring.h"
#include "schema/state/memory.h"

enum discover_tables {
	DISCOVER_PKEYS = TABLES_PKEYS, /* of endports, and of the switch ports that face them or may do */
	DISCOVER_LFT = TABLES_LFT,
	DISCOVER_QOS = TABLES_QOS,
	DISCOVER_MFT = TABLES_MFT,
	DISCOVER_MANAGERS = 1 << 4, /* SMInfo of every IsSM port, always afresh */
	DISCOVER_EVERYTHING = (1 << 5) - 1,
	/*
	 * With DISCOVER_QOS. A switch has an SL-to-VL map for each pair of ports; this reads two for each output, and
	 * the rest only where some two differ. No apply may rest on it.
	 */
	DISCOVER_SAMPLE_MAPS = 1 << 5,
	/* The whole model has only just been discovered, so the cables on the way to a node need no second look. */
	DISCOVER_CONTINUED = 1 << 6,
};

struct discover_options {
	unsigned tables; /* enum discover_tables; nodes, ports and cables are always read */
	const struct keyring *keyring;
	const struct memory *memory; /* or NULL */
	const struct idmap
		*unwanted;    /* by port_place_id(), 0 for a whole node: to treat as if they talked nonsense; or NULL */
	uint64_t known_until; /* the fabric's clock after a discovery of these tables, or 0: nodes not touched since are
				 known */
};

/*
 * Brings the model up to date: on an empty one, a full discovery; otherwise just the parts whose `known` bits are
 * clear, and what follows from them. A link that has come up or been retrained is explored anew; nodes that are cut
 * off or stop answering are pruned, and leave a fault on the ports that face them. Fails only if the local port does.
 * A model that discovery did not make needs fabric_find_paths() first.
 */
bool discover(struct fabric *fabric, struct smp_pipeline *smp, const struct discover_options *options, GError **error);

/* Marks a node's description, SwitchInfo and every PortInfo as unknown: what a trap calls for. */
void discover_forget_ports(struct fabric *fabric, uint32_t node);
/* Marks all of a node as unknown, its tables and cables too. */
void discover_forget_node(struct fabric *fabric, uint32_t node);
