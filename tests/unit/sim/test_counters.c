/* The performance class, read with libibmad's field tables so that a mistake in ours would show. */
#include <infiniband/mad.h>

#include "tests/unit/sim/rig.h"

static const enum MAD_FIELDS theirs[PORT_COUNTER_COUNT][2] = {
	[COUNTER_SYMBOL_ERRORS] = { IB_PC_ERR_SYM_F, IB_PC_EXT_ERR_SYM_F },
	[COUNTER_LINK_RECOVERIES] = { IB_PC_LINK_RECOVERS_F, IB_PC_EXT_LINK_RECOVERS_F },
	[COUNTER_LINK_DOWNS] = { IB_PC_LINK_DOWNED_F, IB_PC_EXT_LINK_DOWNED_F },
	[COUNTER_RECEIVE_ERRORS] = { IB_PC_ERR_RCV_F, IB_PC_EXT_ERR_RCV_F },
	[COUNTER_REMOTE_PHYSICAL_ERRORS] = { IB_PC_ERR_PHYSRCV_F, IB_PC_EXT_ERR_PHYSRCV_F },
	[COUNTER_RELAY_ERRORS] = { IB_PC_ERR_SWITCH_REL_F, IB_PC_EXT_ERR_SWITCH_REL_F },
	[COUNTER_TRANSMIT_DISCARDS] = { IB_PC_XMT_DISCARDS_F, IB_PC_EXT_XMT_DISCARDS_F },
	[COUNTER_TRANSMIT_CONSTRAINT_ERRORS] = { IB_PC_ERR_XMTCONSTR_F, IB_PC_EXT_ERR_XMTCONSTR_F },
	[COUNTER_RECEIVE_CONSTRAINT_ERRORS] = { IB_PC_ERR_RCVCONSTR_F, IB_PC_EXT_ERR_RCVCONSTR_F },
	[COUNTER_LINK_INTEGRITY_ERRORS] = { IB_PC_ERR_LOCALINTEG_F, IB_PC_EXT_ERR_LOCALINTEG_F },
	[COUNTER_BUFFER_OVERRUNS] = { IB_PC_ERR_EXCESS_OVR_F, IB_PC_EXT_ERR_EXCESS_OVR_F },
	[COUNTER_VL15_DROPS] = { IB_PC_VL15_DROPPED_F, IB_PC_EXT_VL15_DROPPED_F },
	[COUNTER_TRANSMIT_WAIT] = { IB_PC_XMT_WAIT_F, IB_PC_EXT_XMT_WAIT_F },
	[COUNTER_TRANSMIT_DATA] = { IB_PC_XMT_BYTES_F, IB_PC_EXT_XMT_BYTES_F },
	[COUNTER_RECEIVE_DATA] = { IB_PC_RCV_BYTES_F, IB_PC_EXT_RCV_BYTES_F },
	[COUNTER_TRANSMIT_PACKETS] = { IB_PC_XMT_PKTS_F, IB_PC_EXT_XMT_PKTS_F },
	[COUNTER_RECEIVE_PACKETS] = { IB_PC_RCV_PKTS_F, IB_PC_EXT_RCV_PKTS_F },
};

static void assert_same_field(unsigned ours, enum MAD_FIELDS field, bool wide)
{
	uint8_t a[PERF_DATA_SIZE] = { 0 };
	uint8_t b[PERF_DATA_SIZE] = { 0 };

	field_set(a, ours, UINT64_MAX);
	if (wide)
		mad_set_field64(b, 0, field, UINT64_MAX);
	else
		mad_set_field(b, 0, field, UINT32_MAX);
	assert_memory_equal(a, b, sizeof a);
}

static void fields_lie_where_libibmad_has_them(void **state)
{
	for (unsigned counter = 0; counter < PORT_COUNTER_COUNT; counter++) {
		assert_same_field(counter_layout(counter)->basic, theirs[counter][0], false);
		assert_same_field(counter_layout(counter)->extended, theirs[counter][1], true);
	}
	assert_same_field(PERF_BASE_VERSION, IB_CPI_BASEVER_F, false);
	assert_same_field(PERF_CLASS_VERSION, IB_CPI_CLASSVER_F, false);
	assert_same_field(PERF_CAPABILITIES, IB_CPI_CAPMASK_F, false);
	assert_same_field(PERF_CAPABILITIES2, IB_CPI_CAPMASK2_F, false);
	assert_same_field(PERF_PORT_SELECT, IB_PC_PORT_SELECT_F, false);
	assert_same_field(PERF_COUNTER_SELECT, IB_PC_COUNTER_SELECT_F, false);
	assert_same_field(PERF_COUNTER_SELECT2, IB_PC_COUNTER_SELECT2_F, false);
	assert_same_field(PERF_EXTENDED_SELECT2, IB_PC_EXT_COUNTER_SELECT2_F, false);
}

/* A Set if there is anything to clear. */
static int query(struct rig *rig, unsigned attribute, unsigned port, unsigned clear)
{
	rig_header(rig, UMAD_CLASS_PERF_MGMT, clear ? UMAD_METHOD_SET : UMAD_METHOD_GET, attribute, 0);
	memset(rig->data, 0, PERF_DATA_SIZE);
	field_set(rig->data, PERF_PORT_SELECT, port);
	field_set(rig->data, PERF_COUNTER_SELECT, clear);
	assert_true(rig_send(rig, LID_RIGHT, NULL));
	return rig_answer(rig);
}

static void narrow_counters_saturate_and_a_set_clears(void **state)
{
	struct rig *rig = *state;

	sim_set_counter(rig->sim, rig_port(rig, "right", 2), COUNTER_SYMBOL_ERRORS, 70000);
	sim_set_counter(rig->sim, rig_port(rig, "right", 2), COUNTER_TRANSMIT_DATA, UINT64_C(1) << 40);
	sim_unplug(rig->sim, rig_port(rig, "right", 2));
	assert_int_equal(query(rig, PERF_ATTR_PORT_COUNTERS, 2, 0), 0);
	assert_int_equal(mad_get_field(rig->data, 0, IB_PC_ERR_SYM_F), 65535);
	assert_int_equal(mad_get_field(rig->data, 0, IB_PC_XMT_BYTES_F), UINT32_MAX);
	assert_int_equal(query(rig, PERF_ATTR_PORT_COUNTERS, 2, 1), 0);
	assert_int_equal(mad_get_field(rig->data, 0, IB_PC_ERR_SYM_F), 0);
	assert_int_equal(mad_get_field(rig->data, 0, IB_PC_LINK_DOWNED_F), 1);
	assert_int_equal(query(rig, PERF_ATTR_PORT_COUNTERS, 5, 0), INVALID);
	assert_int_equal(query(rig, UMAD_ATTR_CLASS_PORT_INFO, 0, 0), 0);
	assert_true(field_get(rig->data, PERF_CAPABILITIES) & PERF_CAP_EXTENDED);
	assert_int_equal(query(rig, PERF_ATTR_PORT_COUNTERS_EXTENDED, 2, 0), 0);
	assert_int_equal(mad_get_field64(rig->data, 0, IB_PC_EXT_XMT_BYTES_F), UINT64_C(1) << 40);
	assert_int_equal(mad_get_field64(rig->data, 0, IB_PC_EXT_LINK_DOWNED_F), 0); /* not before HDR */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fields_lie_where_libibmad_has_them),
		LIVE(narrow_counters_saturate_and_a_set_clears),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
