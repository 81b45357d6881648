/* The virtual ports of an adapter's port, from the answers of vendor.h. Vport 0 is the port itself, and is left out. */
#pragma once

#include "schema/fabric/vendor.h"

/* They bound what one adapter can make a reader ask. */
enum { MAX_VPORTS = 4096, MAX_VPORT_PKEYS = 256 };

bool port_offers_vports(const struct fabric *fabric, uint32_t port);

/* How many blocks of VPortState there are to read. 0 if virtualization is off, or not known to be on. */
unsigned vport_state_blocks(const struct fabric *fabric, uint32_t port);
/* Whether it is known which vports are up, if any. */
bool vports_are_known(const struct fabric *fabric, uint32_t port);
/* The first vport after this one whose link is up, or NONE. Start with 0. */
uint32_t vport_next(const struct fabric *fabric, uint32_t port, uint32_t after);

#define port_each_vport(vport, fabric, port) \
	for (uint32_t vport = vport_next(fabric, port, 0); vport != NONE; vport = vport_next(fabric, port, vport))

/* enum port_state, or 0 if unknown. */
unsigned vport_state(const struct fabric *fabric, uint32_t port, uint32_t vport);
/*
 * Whether the device takes the index where fabctl puts it in a modifier: the vport then has another GUID than vport 0.
 * If not, the answers are about some other vport, and nothing but its state is known.
 */
bool vport_is_identified(const struct fabric *fabric, uint32_t port, uint32_t vport);
unsigned vport_pkey_capacity(const struct fabric *fabric, uint32_t port, uint32_t vport);

struct vport {
	bool identified, has_pkeys;
	uint64_t guid;
	char description[SMP_DATA_SIZE + 1]; /* inert, but chosen by the guest */
	unsigned pkey_count;
	uint16_t pkeys[MAX_VPORT_PKEYS]; /* those that are not empty */
};

struct vport vport_read(const struct fabric *fabric, uint32_t port, uint32_t vport);
/* "0x8010 0x7fff", "none" or "unknown". */
void vport_format_pkeys(const struct vport *vport, GString *out);
