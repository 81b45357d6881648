/* What becomes of packets in the simulated devices as they are, followed one by one. It shares no code with fabctl. */
#pragma once

#include "policies/target.h"

enum { TRAFFIC_MAX_HOSTS = 64 };

struct traffic {
	uint64_t reaches[TRAFFIC_MAX_HOSTS]; /* by host: a set of hosts */
	bool forwarding_loop, credit_loop;
};

/* `hosts` are ports. Multicast counts towards credit loops. `sls` gives each path's SL; NULL puts all on one lane. */
struct traffic traffic_follow(const struct fabric *devices, const uint32_t *hosts, unsigned host_count,
			      const struct routes *sls);
/* The hosts that a packet to a multicast LID reaches. */
uint64_t traffic_multicast(const struct fabric *devices, const uint32_t *hosts, unsigned host_count, unsigned sender,
			   unsigned mlid_offset);
/* Whether the link at a port carries packets. */
bool traffic_flows(const struct fabric *devices, uint32_t port);
