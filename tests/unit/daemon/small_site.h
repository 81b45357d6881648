/* A site of three leaves, which have their hosts on ports 1-2 and the two spines on 3-4. */
#pragma once

#include "tests/unit/daemon/site.h"

#define RED(members) "partitions: [{name: red, pkey: 0x10, full: ['node000[" members "] mlx5_0']}]\n"
#define IN_SYNC "\"sync\":\"in-sync\""

struct site *running_site(const char *yaml);
uint32_t port_of(const struct site *site, const char *description, unsigned number);
bool is_red(const struct site *site, const char *host);
/* Returns the far end. */
uint32_t unplug(struct site *site, uint32_t port);
void flap(struct site *site, uint32_t port, unsigned times);
bool carries_routes(const struct site *site, uint32_t port);
/* What a restart gives, with the Sets that it took. */
uint64_t restart(struct site *site);
