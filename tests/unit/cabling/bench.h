/* A fabric and a file side by side, as the cabling and guardrail tests need them. */
#pragma once

#include "policies/cabling/identity.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

enum { TODAY = 20270115 };

struct bench {
	struct arena *arena;
	struct fabric *fabric;
	struct spec *spec;
	struct memory *memory;
	struct findings findings;
	struct scope scope;
};

/* Takes the fabric. */
struct bench bench_new(struct fabric *fabric);
void bench_clear(struct bench *bench);
typedef struct bench bench_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(bench_t, bench_clear)

/* Three leaves of four hosts on ports 1-4, and two spines on ports 5-6. Ports 7-8 are free. */
struct fabric *small_tree(void);
/* Its topology, open for more keys of that section. */
extern const char small_tree_file[];

/* Loads a file, after "version: 1". */
void bench_load(struct bench *bench, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Loads the capture of the fabric, and returns its text. */
const char *bench_capture(struct bench *bench, bool pin_guids);
/* Resolves identities and checks the cabling. Returns "kind subject" for each error, sorted and joined by "; ". */
const char *bench_audit(struct bench *bench);
/* All the findings' messages. */
const char *bench_messages(const struct bench *bench);
/* The folded names of what the group of that name selects. */
const char *bench_group(struct bench *bench, const char *name);

void bench_describe(struct bench *bench, uint32_t node, const char *description);
void bench_remove(struct bench *bench, const char *description);
/* Exchanges the plugs in two ports, of which the second may be empty. */
void bench_swap(struct bench *bench, uint32_t a, uint32_t b);
/* Makes a node stop answering. */
void bench_silence(struct bench *bench, const char *description);
