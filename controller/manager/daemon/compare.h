/* How two models of one fabric differ. */
#pragma once

#include "schema/fabric/place.h"

/* LFTs and other large tables are compared only for the nodes from `first` up to `end`. */
bool fabric_differs(const struct fabric *before, const struct fabric *after, uint32_t first, uint32_t end);

/* A cable that has come, gone or been retrained. A lost one's `port` is in `before`; any other's in `after`. */
struct link_change {
	enum link_change_kind { LINK_LOST, LINK_FOUND, LINK_RETRAINED } kind;
	uint32_t port;
};

struct link_changes {
	VEC(struct link_change) list;
};

bool fabric_has_link(const struct fabric *fabric, struct port_place one, struct port_place other);
void fabric_compare_links(const struct fabric *before, const struct fabric *after, struct link_changes *changes);
