/*
 * The SA's decoders. The input is a series of steps against one SA, each a byte that picks the sender and what happens
 * next, a length byte and a MAD. What the SA saves afterwards must restore, and the input is tried as saved state too.
 */
#include "schema/base/gzip.h"
#include "tests/support/sa_rig.h"
#include "tests/support/topologies.h"

enum { HOSTS = 4, STEP_TICKS = 1 << 2, STEP_PUBLISHES = 1 << 3, STEP_IS_TRAP = 1 << 4, STEP_RUNS_ON = 1 << 5 };

static const char spec[] = "subnet: {lmc: 1, manager: {sa: {consolidate_ipv6: true, max_groups: 4}}}\n"
			   "partitions:\n"
			   "  - {name: default, ipoib: true, full: [self, switches], limited: [all]}\n"
			   "  - {name: red, pkey: 0x10, ipoib: true, full: ['node000[2-3] mlx5_0']}\n"
			   "qos: {rules: [{service_ids: [1-9], qos_classes: [1], sl: 1, mtu: 1024}]}\n";

static void publish(struct rig *rig)
{
	sa_publish(rig->sa, fabric_copy(rig->fabric), rig->target, &rig->keyring, rig->membership);
}

static void take_step(struct rig *rig, unsigned step, const uint8_t *data, size_t length)
{
	/* A copy of the exact size, so that reading beyond it is caught. */
	g_autofree uint8_t *mad = g_memdup2(data, length);

	if (step & STEP_IS_TRAP && length >= SMP_DATA_SIZE)
		sa_forward_notice(rig->sa, field_get(mad, NOTICE_ISSUER_LID), mad);
	else
		rig_deliver(rig, 1 + step % HOSTS, mad, length);
	if (step & STEP_PUBLISHES)
		publish(rig);
	if (step & STEP_TICKS) {
		rig->now += 1500;
		sa_tick(rig->sa);
	}
}

static void restore(struct rig *rig, GBytes *saved, bool must_succeed)
{
	g_autoptr(arena_t) arena = arena_new();
	struct alias_block block;

	sa_withdraw(rig->sa);
	if (!sa_restore(rig->sa, saved, NULL))
		g_assert(!must_succeed);
	publish(rig);
	sa_multicast_demand(rig->sa, arena);
	while (sa_next_alias_block(rig->sa, &block))
		g_assert(block.port_guid);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct rig *rig;

	if (!rig)
		rig = rig_new(topology_two_level(2, 1, HOSTS / 2), spec);
	sa_withdraw(rig->sa);
	publish(rig);
	for (size_t at = 0, length; at + 2 < size; at += 2 + length) {
		length = MIN(data[at] & STEP_RUNS_ON ? size : data[at + 1] + 1U, size - at - 2);
		take_step(rig, data[at], data + at + 2, length);
	}
	g_autoptr(GBytes) saved = sa_save(rig->sa);
	g_autoptr(GBytes) input = gzip_compress(data, size);

	restore(rig, saved, true);
	restore(rig, input, false);
	while (rig_next(rig))
		g_assert(rig->last->length <= MAD_SIZE || field_get(rig->last->data, RMPP_FLAGS));
	return 0;
}
