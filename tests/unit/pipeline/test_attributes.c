/* What must hold for every row of the attribute table, with the simulator as the judge of modifiers. */
#include "schema/fabric/snapshot.h"
#include "tests/support/lab.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

/* Each leaf has two positions in its multicast table. */
static int set_up(void **state)
{
	struct lab *lab = *state = lab_new(topology_two_level(2, 1, 17));

	lab_declare(lab, "qos: {vls: 2, classes: [{name: a, sl: 0, vl: 0}, {name: b, sl: 1, vl: 1}]}");
	lab_apply(lab);
	vec_each(node, &lab->devices->nodes) {
		if (node->type != NODE_SWITCH)
			continue;
		node_reserve_mft(node, MFT_BLOCK_SIZE);
		node->mft[2 * node_mft_positions(node) - 1] = 2;
		field_set(node->switch_info, SI_MULTICAST_TOP, LID_MULTICAST_BASE + 1);
	}
	lab_restart(lab);
	assert_true(discover(lab->seen, lab->smp,
			     &(struct discover_options){ DISCOVER_EVERYTHING, .keyring = &lab->keyring }, NULL));
	return 0;
}

static int tear_down(void **state)
{
	lab_free(*state);
	return 0;
}

static void compare_with_model(const struct smp_request *request, const struct smp_reply *reply)
{
	uint8_t held[SMP_DATA_SIZE];

	assert_int_equal(reply->outcome, SMP_ANSWERED);
	attribute_read_block(request->context, request->subject, request->attribute, request->modifier, held);
	assert_true(attribute_tables_agree(request->context, request->subject, request->attribute, request->modifier,
					   held, reply->data));
}

static void each_block_of_a_snapshot_reads_as_the_device_gives_it(void **state)
{
	struct lab *lab = *state;
	g_autoptr(GBytes) bytes = snapshot_encode(lab->seen, NULL, 0);
	struct snapshot saved;
	struct smp_request request;

	assert_true(snapshot_decode("snapshot", bytes, &saved, NULL));
	attribute_each_table(table) {
		uint64_t gets = smp_counters(lab->smp)->gets;

		for (uint32_t p = 0; p < saved.fabric->ports.count; p++) {
			for (unsigned i = 0; table->is_in_use(saved.fabric, p) && i < table->blocks(saved.fabric, p);
			     i++) {
				uint32_t modifier = table->modifier(saved.fabric, p, i);

				if (modifier == NONE)
					continue;
				assert_true(smp_prepare(&request, saved.fabric, p, table->id, modifier));
				request.done = compare_with_model;
				request.context = saved.fabric;
				smp_submit(lab->smp, &request);
			}
		}
		assert_true(smp_drain(lab->smp, NULL));
		assert_true(smp_counters(lab->smp)->gets > gets);
	}
	snapshot_clear(&saved);
}

static void a_stored_block_reads_back_and_counts_as_a_change(void **state)
{
	const struct fabric *seen = ((struct lab *)*state)->seen;

	attribute_each_table(table) {
		g_autoptr(fabric_t) copy = fabric_copy(seen);
		uint8_t block[SMP_DATA_SIZE], held[SMP_DATA_SIZE];
		uint32_t port = 0;

		while (!table->is_in_use(seen, port))
			port++;
		uint32_t modifier = table->modifier(seen, port, 0);

		assert_false(table_has_changed(table, seen, copy, port));
		attribute_read_block(copy, port, table->id, modifier, block);
		block[3] ^= 1;
		table->store(copy, port, modifier, block);
		attribute_read_block(copy, port, table->id, modifier, held);
		assert_memory_equal(held, block, sizeof held);
		assert_true(table_has_changed(table, seen, copy, port));
	}
}

static void entries_that_are_not_in_effect_are_no_change(void **state)
{
	const struct fabric *seen = ((struct lab *)*state)->seen;
	g_autoptr(fabric_t) copy = fabric_copy(seen);
	uint32_t port0 = port_endport(copy, fabric_port(copy, copy->local_port)->peer);
	struct node *node = port_node(copy, port0);

	node_reserve_lft(node, node->lft_size + LFT_BLOCK_SIZE);
	node->lft[0] = node->lft[node_lft_top(node) + 1] = 1;
	assert_false(table_has_changed(smp_attribute(UMAD_SM_ATTR_LINEAR_FT), seen, copy, port0));
	node_reserve_mft(node, node->mft_size + MFT_BLOCK_SIZE);
	assert_false(table_has_changed(smp_attribute(UMAD_SM_ATTR_MCAST_FT), seen, copy, port0));
	node->mft[node->mft_size * node_mft_positions(node) - 1] = 1;
	assert_true(table_has_changed(smp_attribute(UMAD_SM_ATTR_MCAST_FT), seen, copy, port0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_block_of_a_snapshot_reads_as_the_device_gives_it),
		cmocka_unit_test(a_stored_block_reads_back_and_counts_as_a_change),
		cmocka_unit_test(entries_that_are_not_in_effect_are_no_change),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
