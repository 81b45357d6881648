/* A daemon on a simulated fabric, on one thread and the virtual clock, with a file and a state directory. */
#pragma once

#include "controller/manager/daemon/daemon.h"
#include "tests/support/lab.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

struct site {
	struct lab *lab; /* the fabric, and a second opinion on it */
	char *directory, *file, *state_dir;
	struct daemon *daemon;
	bool device_missing;
};

/* Takes over the fabric. The text follows "version: 1". The daemon is not started. */
struct site *site_new(struct fabric *devices, const char *yaml);
void site_free(struct site *site);
typedef struct site site_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(site_t, site_free)

/* Writes a file of the site's directory, for its owner only. */
void site_write(const struct site *site, const char *name, const char *text);
/* Removes a file of the state directory. */
void site_lose(const struct site *site, const char *name);
/* Writes the daemon's file, which is also what site_expect_settled() goes by. */
void site_declare(struct site *site, const char *yaml);
/* Stops the daemon if one runs, and makes another. */
void site_start(struct site *site);
/* Lets time pass, and returns how many Sets the devices took. */
uint64_t site_run(struct site *site, unsigned milliseconds);
/* A host's port joins the default partition's broadcast group, as IPoIB does. */
void site_join_broadcast(struct site *site, uint32_t port);
/* That a full rediscovery finds sound routes and nothing to do. */
void site_expect_settled(struct site *site);

/* Whether the status, as compact JSON, contains this. */
bool site_says(const struct site *site, const char *part);
#define assert_says(site, part)                               \
	do {                                                  \
		g_autofree char *status_ = site_status(site); \
		assert_contains(status_, part);               \
	} while (0)
char *site_status(const struct site *site);
/* Whether a simulated port holds a P_Key, as a full or a limited member. */
bool site_holds_pkey(const struct site *site, uint32_t port, unsigned pkey);
