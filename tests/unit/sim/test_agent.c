/* What a simulated device accepts, refuses and keeps. */
#include "tests/unit/sim/rig.h"

static void node_info_names_the_arrival_port(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(rig_get(rig, "\1\4", UMAD_SM_ATTR_NODE_INFO, 0), 0);
	assert_int_equal(field_get(rig->data, NI_LOCAL_PORT), 2);
	assert_int_equal(field_get64(rig->data, NI_PORT_GUID), 0xd0a102);
	assert_int_equal(rig_set(rig, TO_B, UMAD_SM_ATTR_NODE_DESC, 0), UNSUPPORTED);
	assert_int_equal(rig_get(rig, TO_B, UMAD_SM_ATTR_SWITCH_INFO, 0), UNSUPPORTED);
	assert_int_equal(rig_get(rig, TO_B, UMAD_SM_ATTR_LED_INFO, 0), UNSUPPORTED);
}

static void invalid_port_fields_are_refused(void **state)
{
	static const unsigned bad[][2] = {
		{ PI_STATE, PORT_INIT },
		{ PI_STATE, PORT_ACTIVE },
		{ PI_STATE, 5 },
		{ PI_PHYSICAL_STATE, PHYSICAL_LINK_UP },
		{ PI_LINK_DOWN_DEFAULT, 3 },
		{ PI_WIDTH_ENABLED, 8 },
		{ PI_SPEED_ENABLED, 8 },
		{ PI_OPERATIONAL_VLS, 5 },
		{ PI_NEIGHBOR_MTU, 0 },
		{ PI_NEIGHBOR_MTU, 6 },
		{ PI_LID, 0 },
		{ PI_LID, 0xc000 },
		{ PI_SM_LID, 0 },
	};
	struct rig *rig = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
		assert_int_equal(rig_set_port(rig, TO_B, 1, bad[i][0], bad[i][1]), INVALID);
		assert_int_equal(field_get(rig->data, PI_STATE), PORT_INIT);
	}
	assert_int_equal(field_get(rig->data, PI_LID), 9); /* the valid part of a refused Set stays */
	assert_int_equal(rig_get(rig, TO_B, UMAD_SM_ATTR_PORT_INFO, 2), INVALID);
	assert_int_equal(rig_get(rig, TO_B, UMAD_SM_ATTR_PORT_INFO, PORT_INFO_EXTENDED_SPEEDS | 1), 0);
	assert_int_equal(rig_get(rig, TO_DUAL, UMAD_SM_ATTR_PORT_INFO, PORT_INFO_EXTENDED_SPEEDS | 1), INVALID);
}

static void valid_port_fields_are_kept(void **state)
{
	static const unsigned good[][2] = {
		{ PI_GID_PREFIX, 7 },
		{ PI_LID, 64 },
		{ PI_LMC, 3 },
		{ PI_SM_SL, 2 },
		{ PI_SUBNET_TIMEOUT, 18 },
		{ PI_NEIGHBOR_MTU, 5 },
		{ PI_OPERATIONAL_VLS, 4 },
		{ PI_VL_HIGH_LIMIT, 9 },
		{ PI_HOQ_LIFE, 16 },
		{ PI_VL_STALL_COUNT, 7 },
		{ PI_PHYSICAL_ERRORS, 8 },
		{ PI_OVERRUN_ERRORS, 8 },
		{ PI_M_KEY_LEASE, 60 },
	};
	struct rig *rig = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(good); i++)
		assert_int_equal(rig_set_port(rig, TO_B, 1, good[i][0], good[i][1]), 0);
	assert_int_equal(rig_set_port(rig, TO_B, 1, PI_OPERATIONAL_VLS, 0), 0);
	assert_int_equal(rig_set_port(rig, TO_B, 1, PI_CLIENT_REREGISTER, 1), 0);
	assert_int_equal(sim_totals(rig->sim).reregisters, 1);
	assert_int_equal(rig_get(rig, TO_B, UMAD_SM_ATTR_PORT_INFO, 1), 0);
	for (size_t i = 0; i < G_N_ELEMENTS(good); i++)
		assert_int_equal(field_get64(rig->data, good[i][0]), good[i][1]);
	assert_int_equal(field_get(rig->data, PI_CLIENT_REREGISTER), 0);
}

static void both_ends_are_armed_before_either_is_active(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(rig_set_port(rig, TO_B, 1, PI_STATE, PORT_ARMED), 0);
	assert_int_equal(rig_set_port(rig, TO_B, 1, PI_STATE, PORT_ACTIVE), INVALID);
	assert_int_equal(rig_set_port(rig, TO_RIGHT, 2, PI_STATE, PORT_ARMED), 0);
	assert_int_equal(rig_set_port(rig, TO_B, 1, PI_STATE, PORT_ACTIVE), 0);
	assert_int_equal(rig_set_port(rig, TO_B, 1, PI_STATE, PORT_ACTIVE), INVALID);
	assert_int_equal(rig_state(rig, "b", 1), PORT_ACTIVE);
	assert_int_equal(rig_set_port(rig, TO_RIGHT, 3, PI_STATE, PORT_ARMED), INVALID);
}

static void a_base_port_0_takes_no_state(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(rig_set_port(rig, TO_LEFT, 0, PI_STATE, PORT_ARMED), 0);
	field_set(port_node(rig->fabric, rig_port(rig, "right", 0))->switch_info, SI_ENHANCED_PORT0, 0);
	assert_int_equal(rig_set_port(rig, TO_RIGHT, 0, PI_STATE, PORT_ARMED), INVALID);
	assert_int_equal(rig_set_port(rig, TO_RIGHT, 0, PI_LMC, 1), INVALID);
	assert_int_equal(rig_set_port(rig, TO_RIGHT, 0, PI_NEIGHBOR_MTU, 0), 0);
}

static void down_and_a_new_mtu_restart_both_ends(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(rig_set_port(rig, TO_B, 1, PI_NEIGHBOR_MTU, 5), 0);
	assert_int_equal(rig_state(rig, "right", 2), PORT_DOWN);
	rig_wait(rig, SIM_TRAINING_MS);
	assert_int_equal(rig_state(rig, "right", 2), PORT_INIT);
	assert_int_equal(rig_state(rig, "b", 1), PORT_INIT);
	sim_set_faults(rig->sim, &(struct sim_faults){ .lose_bounce_replies = true });
	assert_int_equal(rig_set_port(rig, TO_RIGHT, 1, PI_STATE, PORT_DOWN), SILENT);
	assert_int_equal(rig_state(rig, "left", 2), PORT_INIT);
}

static void a_disabled_port_stays_down(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(rig_set_port(rig, TO_RIGHT, 2, PI_PHYSICAL_STATE, PHYSICAL_DISABLED), 0);
	rig_wait(rig, 1000);
	assert_int_equal(rig_get(rig, TO_B, UMAD_SM_ATTR_NODE_INFO, 0), SILENT);
	assert_int_equal(rig_set_port(rig, TO_RIGHT, 2, PI_PHYSICAL_STATE, PHYSICAL_POLLING), 0);
	rig_wait(rig, SIM_TRAINING_MS);
	assert_int_equal(rig_state(rig, "b", 1), PORT_INIT);
	assert_int_equal(rig_set_port(rig, TO_B, 1, PI_PHYSICAL_STATE, PHYSICAL_DISABLED), SILENT);
}

static void enabled_rates_count_from_the_next_training(void **state)
{
	struct rig *rig = *state;
	uint32_t port = rig_port(rig, "b", 1);

	rig_edit_port(rig, TO_RIGHT, 2);
	field_set(rig->data, PI_WIDTH_ENABLED, 1);
	field_set(rig->data, PI_SPEED_EXT_ENABLED, 30);
	assert_int_equal(rig_set(rig, TO_RIGHT, UMAD_SM_ATTR_PORT_INFO, PORT_INFO_EXTENDED_SPEEDS | 2), 0);
	assert_int_equal(link_rate_mbps(port_rate(rig->fabric, port)), 100000);
	assert_int_equal(rig_set_port(rig, TO_RIGHT, 2, PI_STATE, PORT_DOWN), 0);
	rig_wait(rig, SIM_TRAINING_MS);
	assert_int_equal(link_rate_mbps(port_rate(rig->fabric, port)), 10000);
}

static void an_adapter_is_set_only_through_its_own_link(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(rig_set_port(rig, TO_DUAL, 2, PI_LID, 7), 0);
	assert_int_equal(port_get(rig->fabric, rig_port(rig, "dual", 2), PI_LID), 0);
	field_set(rig->data, block_entry16(1), 0x8010);
	assert_int_equal(rig_set(rig, TO_DUAL, UMAD_SM_ATTR_PKEY_TABLE, 2 << 16), 0);
	assert_int_equal(fabric_port(rig->fabric, rig_port(rig, "dual", 1))->pkeys[1], 0x8010);
	assert_int_equal(fabric_port(rig->fabric, rig_port(rig, "dual", 2))->pkeys[1], 0);
}

static void m_key_protects_by_level_until_its_lease_ends(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(rig_set_port(rig, TO_B, 1, PI_M_KEY_LEASE, 5), 0);
	assert_int_equal(rig_set_port(rig, TO_B, 1, PI_M_KEY, 0xabc), 0);
	for (unsigned level = 0; level <= 2; level++) {
		rig->m_key = 0xabc;
		assert_int_equal(rig_set_port(rig, TO_B, 1, PI_M_KEY_PROTECTION, level), 0);
		rig->m_key = 1;
		assert_int_equal(rig_get(rig, TO_B, UMAD_SM_ATTR_PORT_INFO, 1), level < 2 ? 0 : SILENT);
		if (level < 2)
			assert_int_equal(field_get64(rig->data, PI_M_KEY), level ? 0 : 0xabc);
	}
	rig_wait(rig, 5000);
	assert_int_equal(rig_get(rig, TO_B, UMAD_SM_ATTR_PORT_INFO, 1), 0);
	assert_int_equal(field_get(rig->data, PI_M_KEY_VIOLATIONS), 1);
	assert_true(rig->a->ops->serve(rig->a, true, NULL));
	rig_expect(rig->a, UMAD_METHOD_TRAP);
	rig_directed(rig, TO_B, UMAD_METHOD_SET, UMAD_SM_ATTR_PKEY_TABLE, 0);
	assert_true(rig_send(rig, LID_PERMISSIVE, NULL));
	assert_int_equal(field_get(rig_expect(rig->a, UMAD_METHOD_TRAP).data + SMP_DATA_OFFSET, NOTICE_TRAP_NUMBER),
			 256);
	assert_int_equal(rig_answer(rig), SILENT);
}

static void port_state_change_is_cleared_by_writing_one(void **state)
{
	struct rig *rig = *state;

	for (unsigned written = 0; written <= 1; written++) {
		field_set(rig->data, SI_PORT_STATE_CHANGE, written);
		assert_int_equal(rig_set(rig, TO_LEFT, UMAD_SM_ATTR_SWITCH_INFO, 0), 0);
		assert_int_equal(field_get(rig->data, SI_PORT_STATE_CHANGE), !written);
	}
	field_set(rig->data, SI_LINEAR_TOP, 0xc000);
	assert_int_equal(rig_set(rig, TO_LEFT, UMAD_SM_ATTR_SWITCH_INFO, 0), INVALID);
}

static void raising_the_top_exposes_junk(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(rig_get(rig, TO_LEFT, UMAD_SM_ATTR_LINEAR_FT, 3), 0);
	unsigned junk = rig->data[0];

	assert_int_not_equal(junk, LFT_NO_ROUTE);
	memset(rig->data, 0, SMP_DATA_SIZE);
	field_set(rig->data, SI_LINEAR_TOP, 200);
	assert_int_equal(rig_set(rig, TO_LEFT, UMAD_SM_ATTR_SWITCH_INFO, 0), 0);
	assert_int_equal(node_forwards(port_node(rig->fabric, rig_port(rig, "left", 0)), 192), junk);
}

static void tables_keep_what_fits_and_refuse_the_rest(void **state)
{
	static const struct {
		const char *route;
		unsigned attribute, modifier, bytes_kept;
	} blocks[] = {
		{ TO_LEFT, UMAD_SM_ATTR_LINEAR_FT, 767, 64 },
		{ TO_LEFT, UMAD_SM_ATTR_LINEAR_FT, 768, 0 },
		{ TO_LEFT, UMAD_SM_ATTR_MCAST_FT, 5, 64 },
		{ TO_LEFT, UMAD_SM_ATTR_MCAST_FT, 2U << 28, 0 },
		{ TO_LEFT, UMAD_SM_ATTR_MCAST_FT, 512, 0 },
		{ TO_LEFT, UMAD_SM_ATTR_PKEY_TABLE, 0, 16 },
		{ TO_LEFT, UMAD_SM_ATTR_PKEY_TABLE, 18 << 16, 64 },
		{ TO_LEFT, UMAD_SM_ATTR_PKEY_TABLE, 1 << 16 | 1, 0 },
		{ TO_LEFT, UMAD_SM_ATTR_PKEY_TABLE, 19 << 16, 0 },
		{ TO_B, UMAD_SM_ATTR_PKEY_TABLE, 3, 64 },
		{ TO_B, UMAD_SM_ATTR_PKEY_TABLE, 4, 0 },
		{ TO_LEFT, UMAD_SM_ATTR_SLVL_TABLE, 3 << 8 | 4, 8 },
		{ TO_LEFT, UMAD_SM_ATTR_SLVL_TABLE, 19 << 8, 0 },
		{ TO_B, UMAD_SM_ATTR_VL_ARB_TABLE, 3 << 16, 16 },
		{ TO_B, UMAD_SM_ATTR_VL_ARB_TABLE, 2 << 16, 0 },
		{ TO_B, UMAD_SM_ATTR_VL_ARB_TABLE, 0, 0 },
		{ TO_B, UMAD_SM_ATTR_GUID_INFO, 3, 64 },
		{ TO_B, UMAD_SM_ATTR_GUID_INFO, 4, 0 },
	};
	struct rig *rig = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(blocks); i++) {
		uint8_t expected[SMP_DATA_SIZE] = { 0 };
		int status = blocks[i].bytes_kept ? 0 : INVALID;

		memset(expected, 0x12, blocks[i].bytes_kept);
		memset(rig->data, 0x12, SMP_DATA_SIZE);
		assert_int_equal(rig_set(rig, blocks[i].route, blocks[i].attribute, blocks[i].modifier), status);
		assert_int_equal(rig_get(rig, blocks[i].route, blocks[i].attribute, blocks[i].modifier), status);
		assert_memory_equal(rig->data, expected, sizeof expected);
	}
	assert_int_equal(rig_set(rig, TO_B, UMAD_SM_ATTR_GUID_INFO, 0), 0);
	assert_int_equal(field_get64(rig->data, FIELD(0, 64)), rig->b->port_guid);
}

static void optimized_sl2vl_needs_the_capability(void **state)
{
	struct rig *rig = *state;

	memset(rig->data, 0x33, SL2VL_SIZE);
	assert_int_equal(rig_set(rig, TO_LEFT, UMAD_SM_ATTR_SLVL_TABLE, SL2VL_ALL_INPUTS | 5), 0);
	assert_int_equal(fabric_port(rig->fabric, rig_port(rig, "left", 5))->sl2vl[18][0], 0x33);
	assert_int_equal(fabric_port(rig->fabric, rig_port(rig, "left", 6))->sl2vl[18][0], 0x01);
	assert_int_equal(rig_set(rig, TO_LEFT, UMAD_SM_ATTR_SLVL_TABLE, SL2VL_ALL_INPUTS | SL2VL_ALL_OUTPUTS), 0);
	assert_int_equal(fabric_port(rig->fabric, rig_port(rig, "left", 6))->sl2vl[18][0], 0x33);
	field_set(port_node(rig->fabric, rig_port(rig, "left", 0))->switch_info, SI_OPTIMIZED_SL2VL, 0);
	assert_int_equal(rig_set(rig, TO_LEFT, UMAD_SM_ATTR_SLVL_TABLE, SL2VL_ALL_INPUTS), INVALID);
}

static void unplug_what_was_set(struct sim *sim, const struct sim_set *set, void *context)
{
	sim_unplug(sim, set->port);
	++*(unsigned *)context;
}

static void an_observer_sees_each_set_and_may_act(void **state)
{
	struct rig *rig = *state;
	unsigned seen = 0;

	sim_observe(rig->sim, unplug_what_was_set, &seen);
	assert_int_equal(rig_set_port(rig, TO_RIGHT, 2, PI_HOQ_LIFE, 16), 0);
	assert_int_equal(seen, 1);
	assert_int_equal(sim_totals(rig->sim).sets, 1);
	assert_int_equal(rig_state(rig, "b", 1), PORT_DOWN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		COLD(node_info_names_the_arrival_port),
		COLD(invalid_port_fields_are_refused),
		COLD(valid_port_fields_are_kept),
		COLD(both_ends_are_armed_before_either_is_active),
		COLD(a_base_port_0_takes_no_state),
		LIVE(down_and_a_new_mtu_restart_both_ends),
		LIVE(a_disabled_port_stays_down),
		LIVE(enabled_rates_count_from_the_next_training),
		COLD(an_adapter_is_set_only_through_its_own_link),
		LIVE(m_key_protects_by_level_until_its_lease_ends),
		COLD(port_state_change_is_cleared_by_writing_one),
		COLD(raising_the_top_exposes_junk),
		COLD(tables_keep_what_fits_and_refuse_the_rest),
		COLD(optimized_sl2vl_needs_the_capability),
		COLD(an_observer_sees_each_set_and_may_act),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
