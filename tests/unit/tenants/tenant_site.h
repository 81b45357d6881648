/* One daemon on three leaves of four hosts, node0001 to node0012. The first is the manager's; uplinks are ports 5-6. */
#pragma once

#include "tests/unit/daemon/site.h"

enum { RED = 0x10, BLUE = 0x20, GREEN = 0x30, SETTLE_MS = 11000 };

#define PARTITION(name, pkey, members) "  - {name: " name ", pkey: " pkey ", full: [" members "]}\n"
#define TENANTS(red, blue) "partitions:\n" PARTITION("red", "0x10", red) PARTITION("blue", "0x20", blue)
#define HOSTS(numbers) "'node00[" numbers "] mlx5_0'"

/* Its daemon is yet to be started. */
struct site *tenant_site_new(const char *yaml);
struct site *tenant_site_run(const char *yaml);
void restart(struct site *site);

/* By the number that the host had at first. */
uint32_t host_port(const struct site *site, unsigned host);
uint32_t host_node(const struct site *site, unsigned host);
bool holds(const struct site *site, unsigned host, unsigned pkey);
bool is_full_in_default(const struct site *site, unsigned host);
void reboot(struct site *site, unsigned host);
void rename_host(struct site *site, unsigned host, const char *description);

/* Both give NULL if the daemon takes the spec, and else the error, to be released with g_free(). */
char *reload(struct site *site, const char *yaml, bool allow_disruption);
/* It accepts the names that `fabctl apply` would. */
char *apply(struct site *site, const char *yaml, bool allow_disruption);

#define assert_taken(call)                        \
	do {                                      \
		g_autofree char *error_ = (call); \
		if (error_)                       \
			fail_msg("%s", error_);   \
	} while (0)
#define assert_refused(call, part)                \
	do {                                      \
		g_autofree char *error_ = (call); \
		assert_contains(error_, part);    \
	} while (0)
