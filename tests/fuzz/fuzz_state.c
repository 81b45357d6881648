/*
 * What is read back from the state directory. The first byte picks the file, and the second a fabric. The rest is what
 * lies inside the file's gzip, whose checksum would stop a fuzzer. The key file has a target of its own.
 */
#include <glib/gstdio.h>
#include <zlib.h>

#include "controller/reconcile/state/store.h"
#include "schema/base/gzip.h"
#include "tests/support/clusters.h"
#include "tests/support/lab.h"
#include "tests/support/sa_rig.h"
#include "tests/support/topologies.h"

enum shape {
	TREE,
	TREE_WITH_LMC,
	TORUS,
	DRAGONFLY,
	IRREGULAR,
	INHERITED_RING,
	TORUS_ON_LANES,
	DRAGONFLY_ON_LANES,
	IRREGULAR_ON_LANES,
	TREE_WITH_JOBS,
	SHAPE_COUNT
};
enum { ROUTING_CHECKSUM_AT = 1, ROUTING_BODY_AT = 5, EDIT_SIZE = 3, EDIT_CUTS = 0x80 };

static struct fabric *build(enum shape shape)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);

	switch (shape) {
	case INHERITED_RING:
		return topology_torus(8, 1, 1, 2);
	case TORUS:
	case TORUS_ON_LANES:
		return topology_torus(5, 3, 1, 1);
	case DRAGONFLY:
	case DRAGONFLY_ON_LANES:
		return topology_dragonfly(3, 1, 1);
	case IRREGULAR:
	case IRREGULAR_ON_LANES:
		return topology_random(rand, 8, 3, 1);
	case TREE_WITH_JOBS:
		return topology_two_level(4, 3, 4);
	default:
		return topology_two_level(3, 2, 2);
	}
}

static uint32_t first_isl(const struct fabric *fabric)
{
	uint32_t port = 0;

	while (!port_on_switch(fabric, port) || fabric_port(fabric, port)->peer == NONE ||
	       port_faces_endport(fabric, port))
		port++;
	return port;
}

/* As if another manager had routed it, so that the memory holds lanes and SLs by pair of LIDs. */
static void inherit_lanes(struct lab *lab)
{
	lab_declare(lab, "routing: {engine: layered, vls: 2}");
	lab_apply(lab);
	for (uint32_t p = 0; p < lab->devices->ports.count; p++)
		for (unsigned in = 0; fabric_port(lab->devices, p)->sl2vl && in < port_sl2vl_count(lab->devices, p);
		     in++)
			memset(fabric_port(lab->devices, p)->sl2vl[in], 0x23, SL2VL_SIZE);
	g_clear_pointer(&lab->memory->routing, g_bytes_unref);
	lab_declare(lab, "routing: {engine: layered, rebalance: manual}");
	lab_apply(lab);
	g_assert(lab->previous->routing->routes->lanes.sl_by_lids);
}

/* They start on uniform routes, so that the memory holds detours. */
static void start_jobs(struct lab *lab)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);

	lab_declare(lab, "routing: {traffic: partitions}");
	lab_apply(lab);
	memory_set_jobs(lab->memory, cluster_deal_jobs(lab->devices, rand, 1));
	g_assert(lab_apply(lab));
}

/* A fabric that was brought up and has since lost a cable, so that its plan leans on the memory. */
static struct lab *worn_fabric(enum shape shape)
{
	static struct lab *labs[SHAPE_COUNT];

	if (labs[shape])
		return labs[shape];
	struct lab *lab = labs[shape] = lab_new(build(shape));

	if (shape == TREE_WITH_LMC)
		lab_declare(lab, "subnet: {lmc: 1}\nrouting: {engine: up-down}");
	else
		lab_declare(lab, shape >= TORUS_ON_LANES ? "qos: {vls: 4}" : "");
	if (shape == INHERITED_RING)
		inherit_lanes(lab);
	else if (shape == TREE_WITH_JOBS)
		start_jobs(lab);
	else
		lab_apply(lab);
	sim_unplug(lab->sim, first_isl(lab->devices));
	lab_restart(lab);
	lab_update(lab);
	return lab;
}

/* The memory is planned with, brought up to date and stored again, as by an apply. */
static void plan_with(const struct lab *lab, struct memory *memory)
{
	struct lab trial = *lab;
	g_autoptr(GError) error = NULL;

	trial.memory = memory;
	g_autoptr(plan_t) plan = lab_try_plan(&trial, &error);

	g_assert(!plan != !error);
	if (plan)
		apply_remember(plan, memory);
	g_autoptr(GBytes) stored = memory_encode(memory);
	g_autoptr(memory_t) again = memory_decode(stored, NULL, NULL);

	g_assert(again && again->lids.count == memory->lids.count);
}

static void try_memory(const struct lab *lab, const uint8_t *data, size_t size)
{
	g_autoptr(GBytes) stored = gzip_compress(data, size);
	g_autoptr(memory_t) memory = memory_decode(stored, NULL, NULL);

	if (memory)
		plan_with(lab, memory);
}

/* Edits what the engine itself stored: each is an offset and a byte, or a cut. The checksum is then made right. */
static void try_routing(const struct lab *lab, const uint8_t *data, size_t size)
{
	g_autoptr(memory_t) memory = memory_copy(lab->memory);
	gsize length = 0;
	g_autofree uint8_t *blob = g_bytes_unref_to_data(memory->routing, &length);

	for (; size >= EDIT_SIZE; data += EDIT_SIZE, size -= EDIT_SIZE) {
		size_t at = ((size_t)(data[0] & ~EDIT_CUTS) << 8 | data[1]) % length;

		if (data[0] & EDIT_CUTS)
			length = MAX(at, ROUTING_BODY_AT);
		else
			blob[at] = data[2];
	}
	uint32_t checksum = GUINT32_TO_LE((uint32_t)crc32_z(0, blob + ROUTING_BODY_AT, length - ROUTING_BODY_AT));

	memcpy(blob + ROUTING_CHECKSUM_AT, &checksum, sizeof checksum);
	memory->routing = g_bytes_new(blob, length);
	plan_with(lab, memory);
}

/* As a revision or the memory holds them. */
static void try_jobs(const struct lab *lab, const uint8_t *data, size_t size)
{
	g_autoptr(memory_t) memory = memory_copy(lab->memory);
	g_autofree char *text = g_strndup((const char *)data, size);

	memory_set_jobs(memory, jobs_decode(text));
	plan_with(lab, memory);
}

static void try_stored_spec(const uint8_t *data, size_t size)
{
	g_autofree char *directory = g_dir_make_tmp("fabctl-fuzz-XXXXXX", NULL);
	g_autofree char *path = g_build_filename(directory, "spec.json", NULL);
	g_auto(findings_t) findings = { 0 };
	g_autoptr(revision_log_t) log = revision_log_in_memory();
	struct stored_spec stored;

	if (!g_file_set_contents_full(path, (const char *)data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL))
		g_assert_not_reached();
	if (store_load(directory, log, &stored, &findings, NULL))
		g_assert(!stored.spec != !findings.list.count);
	spec_unref(stored.spec);
	g_unlink(path);
	g_rmdir(directory);
}

static void try_registry(const uint8_t *data, size_t size)
{
	static struct rig *rig;
	g_autoptr(GBytes) stored = gzip_compress(data, size);
	g_autoptr(arena_t) arena = arena_new();

	if (!rig)
		rig = rig_new(topology_two_level(2, 1, 2), "");
	sa_withdraw(rig->sa);
	if (!sa_restore(rig->sa, stored, NULL))
		return;
	sa_publish(rig->sa, fabric_copy(rig->fabric), rig->target, &rig->keyring, rig->membership);
	sa_multicast_demand(rig->sa, arena);
	sa_tick(rig->sa);
	while (rig_next(rig))
		g_assert(rig->last->length <= MAD_SIZE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 2)
		return 0;
	if (data[0] == 'm')
		try_memory(worn_fabric(data[1] % SHAPE_COUNT), data + 2, size - 2);
	else if (data[0] == 'r')
		try_routing(worn_fabric(data[1] % SHAPE_COUNT), data + 2, size - 2);
	else if (data[0] == 'j')
		try_jobs(worn_fabric(TREE_WITH_JOBS), data + 2, size - 2);
	else if (data[0] == 's')
		try_stored_spec(data + 2, size - 2);
	else if (data[0] == 'a')
		try_registry(data + 2, size - 2);
	return 0;
}
