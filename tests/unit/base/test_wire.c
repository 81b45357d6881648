/* Our field tables against libibmad's: the simulator shares ours, so it could not show a mistake in them. */
#include <infiniband/mad.h>

#include "schema/wire/smp.h"
#include "schema/wire/units.h"
#include "tests/support/test.h"

static const struct {
	unsigned ours;
	enum MAD_FIELDS theirs;
} pairs[] = {
	{ MAD_BASE_VERSION, IB_MAD_BASEVER_F },
	{ MAD_CLASS, IB_MAD_MGMTCLASS_F },
	{ MAD_CLASS_VERSION, IB_MAD_CLASSVER_F },
	{ MAD_STATUS, IB_MAD_STATUS_F },
	{ MAD_TID, IB_MAD_TRID_F },
	{ MAD_ATTRIBUTE, IB_MAD_ATTRID_F },
	{ MAD_MODIFIER, IB_MAD_ATTRMOD_F },
	{ SMP_M_KEY, IB_MAD_MKEY_F },
	{ SMP_RETURNING, IB_DRSMP_DIRECTION_F },
	{ SMP_STATUS, IB_DRSMP_STATUS_F },
	{ SMP_HOP_POINTER, IB_DRSMP_HOPPTR_F },
	{ SMP_HOP_COUNT, IB_DRSMP_HOPCNT_F },
	{ SMP_DR_SLID, IB_DRSMP_DRSLID_F },
	{ SMP_DR_DLID, IB_DRSMP_DRDLID_F },
	{ NI_BASE_VERSION, IB_NODE_BASE_VERS_F },
	{ NI_CLASS_VERSION, IB_NODE_CLASS_VERS_F },
	{ NI_TYPE, IB_NODE_TYPE_F },
	{ NI_PORT_COUNT, IB_NODE_NPORTS_F },
	{ NI_SYSTEM_GUID, IB_NODE_SYSTEM_GUID_F },
	{ NI_NODE_GUID, IB_NODE_GUID_F },
	{ NI_PORT_GUID, IB_NODE_PORT_GUID_F },
	{ NI_PARTITION_CAP, IB_NODE_PARTITION_CAP_F },
	{ NI_DEVICE_ID, IB_NODE_DEVID_F },
	{ NI_REVISION, IB_NODE_REVISION_F },
	{ NI_LOCAL_PORT, IB_NODE_LOCAL_PORT_F },
	{ NI_VENDOR_ID, IB_NODE_VENDORID_F },
	{ SI_LINEAR_CAP, IB_SW_LINEAR_FDB_CAP_F },
	{ SI_MULTICAST_CAP, IB_SW_MCAST_FDB_CAP_F },
	{ SI_LINEAR_TOP, IB_SW_LINEAR_FDB_TOP_F },
	{ SI_LIFETIME, IB_SW_LIFE_TIME_F },
	{ SI_PORT_STATE_CHANGE, IB_SW_STATE_CHANGE_F },
	{ SI_OPTIMIZED_SL2VL, IB_SW_OPT_SLTOVL_MAPPING_F },
	{ SI_ENFORCEMENT_CAP, IB_SW_PARTITION_ENFORCE_CAP_F },
	{ SI_CAN_ENFORCE_INBOUND, IB_SW_PARTITION_ENF_INB_F },
	{ SI_CAN_ENFORCE_OUTBOUND, IB_SW_PARTITION_ENF_OUTB_F },
	{ SI_ENHANCED_PORT0, IB_SW_ENHANCED_PORT0_F },
	{ SI_MULTICAST_TOP, IB_SW_MCAST_FDB_TOP_F },
	{ PI_M_KEY, IB_PORT_MKEY_F },
	{ PI_GID_PREFIX, IB_PORT_GID_PREFIX_F },
	{ PI_LID, IB_PORT_LID_F },
	{ PI_SM_LID, IB_PORT_SMLID_F },
	{ PI_CAPABILITIES, IB_PORT_CAPMASK_F },
	{ PI_M_KEY_LEASE, IB_PORT_MKEY_LEASE_F },
	{ PI_LOCAL_PORT, IB_PORT_LOCAL_PORT_F },
	{ PI_WIDTH_ENABLED, IB_PORT_LINK_WIDTH_ENABLED_F },
	{ PI_WIDTH_SUPPORTED, IB_PORT_LINK_WIDTH_SUPPORTED_F },
	{ PI_WIDTH_ACTIVE, IB_PORT_LINK_WIDTH_ACTIVE_F },
	{ PI_SPEED_SUPPORTED, IB_PORT_LINK_SPEED_SUPPORTED_F },
	{ PI_STATE, IB_PORT_STATE_F },
	{ PI_PHYSICAL_STATE, IB_PORT_PHYS_STATE_F },
	{ PI_LINK_DOWN_DEFAULT, IB_PORT_LINK_DOWN_DEF_F },
	{ PI_M_KEY_PROTECTION, IB_PORT_MKEY_PROT_BITS_F },
	{ PI_LMC, IB_PORT_LMC_F },
	{ PI_SPEED_ACTIVE, IB_PORT_LINK_SPEED_ACTIVE_F },
	{ PI_SPEED_ENABLED, IB_PORT_LINK_SPEED_ENABLED_F },
	{ PI_NEIGHBOR_MTU, IB_PORT_NEIGHBOR_MTU_F },
	{ PI_SM_SL, IB_PORT_SMSL_F },
	{ PI_VL_CAP, IB_PORT_VL_CAP_F },
	{ PI_VL_HIGH_LIMIT, IB_PORT_VL_HIGH_LIMIT_F },
	{ PI_VLARB_HIGH_CAP, IB_PORT_VL_ARBITRATION_HIGH_CAP_F },
	{ PI_VLARB_LOW_CAP, IB_PORT_VL_ARBITRATION_LOW_CAP_F },
	{ PI_MTU_CAP, IB_PORT_MTU_CAP_F },
	{ PI_VL_STALL_COUNT, IB_PORT_VL_STALL_COUNT_F },
	{ PI_HOQ_LIFE, IB_PORT_HOQ_LIFE_F },
	{ PI_OPERATIONAL_VLS, IB_PORT_OPER_VLS_F },
	{ PI_ENFORCE_INBOUND, IB_PORT_PART_EN_INB_F },
	{ PI_ENFORCE_OUTBOUND, IB_PORT_PART_EN_OUTB_F },
	{ PI_M_KEY_VIOLATIONS, IB_PORT_MKEY_VIOL_F },
	{ PI_P_KEY_VIOLATIONS, IB_PORT_PKEY_VIOL_F },
	{ PI_Q_KEY_VIOLATIONS, IB_PORT_QKEY_VIOL_F },
	{ PI_GUID_CAP, IB_PORT_GUID_CAP_F },
	{ PI_CLIENT_REREGISTER, IB_PORT_CLIENT_REREG_F },
	{ PI_SUBNET_TIMEOUT, IB_PORT_SUBN_TIMEOUT_F },
	{ PI_RESPONSE_TIME, IB_PORT_RESP_TIME_VAL_F },
	{ PI_PHYSICAL_ERRORS, IB_PORT_LOCAL_PHYS_ERR_F },
	{ PI_OVERRUN_ERRORS, IB_PORT_OVERRUN_ERR_F },
	{ PI_CAPABILITIES2, IB_PORT_CAPMASK2_F },
	{ PI_SPEED_EXT_ACTIVE, IB_PORT_LINK_SPEED_EXT_ACTIVE_F },
	{ PI_SPEED_EXT_SUPPORTED, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F },
	{ PI_SPEED_EXT_ENABLED, IB_PORT_LINK_SPEED_EXT_ENABLED_F },
	{ SMI_GUID, IB_SMINFO_GUID_F },
	{ SMI_KEY, IB_SMINFO_KEY_F },
	{ SMI_ACTIVITY, IB_SMINFO_ACT_F },
	{ SMI_PRIORITY, IB_SMINFO_PRIO_F },
	{ SMI_STATE, IB_SMINFO_STATE_F },
	{ NOTICE_IS_GENERIC, IB_NOTICE_IS_GENERIC_F },
	{ NOTICE_TYPE, IB_NOTICE_TYPE_F },
	{ NOTICE_PRODUCER, IB_NOTICE_PRODUCER_F },
	{ NOTICE_TRAP_NUMBER, IB_NOTICE_TRAP_NUMBER_F },
	{ NOTICE_ISSUER_LID, IB_NOTICE_ISSUER_LID_F },
	{ NOTICE_128_LID, IB_NOTICE_DATA_LID_F },
	{ NOTICE_144_LID, IB_NOTICE_DATA_144_LID_F },
	{ NOTICE_144_CAPABILITIES, IB_NOTICE_DATA_144_CAPMASK_F },
};

static void fields_lie_where_libibmad_has_them(void **state)
{
	for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
		uint8_t ours[MAD_SIZE];
		uint8_t theirs[MAD_SIZE];
		unsigned bits = field_bits(pairs[i].ours);
		uint64_t value = UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits) | 1;

		memset(ours, 0x5a, sizeof ours);
		memset(theirs, 0x5a, sizeof theirs);
		field_set(ours, pairs[i].ours, value);
		if (bits == 64)
			mad_set_field64(theirs, 0, pairs[i].theirs, value);
		else
			mad_set_field(theirs, 0, pairs[i].theirs, (uint32_t)value);
		if (memcmp(ours, theirs, sizeof ours) != 0)
			fail_msg("%s differs", mad_field_name(pairs[i].theirs));
		assert_int_equal(field_get64(theirs, pairs[i].ours), value);
	}
}

static void extended_speeds_count_only_with_their_capability(void **state)
{
	uint8_t info[SMP_DATA_SIZE] = { 0 };

	field_set(info, PI_WIDTH_ACTIVE, 2);
	field_set(info, PI_SPEED_ACTIVE, 4);
	field_set(info, PI_SPEED_EXT_ACTIVE, 8);
	info[56] = 0x20;
	field_set(info, PI_CAPABILITIES2, CAP2_EXTENDED_SPEEDS2);
	assert_int_equal(link_rate_mbps(link_rate_decode(info, info)), 40000);
	field_set(info, PI_CAPABILITIES, CAP_EXTENDED_SPEEDS);
	assert_int_equal(link_rate_mbps(link_rate_decode(info, info)), 400000);
	field_set(info, PI_CAPABILITIES, CAP_EXTENDED_SPEEDS | CAP_CAPABILITIES2);
	assert_int_equal(link_rate_mbps(link_rate_decode(info, info)), 800000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fields_lie_where_libibmad_has_them),
		cmocka_unit_test(extended_speeds_count_only_with_their_capability),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
