/* Our layouts against libibmad's. tests/ibsim/test_sa.py has saquery judge the records that libibmad lacks. */
#include <infiniband/mad.h>

#include "controller/manager/sa/request.h"
#include "tests/support/test.h"

/* The bits that libibmad gives a field of up to 32 bits, or an array or a 64-bit field. */
static void their_bits(enum MAD_FIELDS field, bool wide, unsigned at, uint8_t mask[MAD_SIZE])
{
	uint8_t ones[MAD_SIZE];

	memset(ones, 0xff, sizeof ones);
	memset(mask, 0, MAD_SIZE);
	if (wide)
		mad_set_array(mask, (int)at, field, ones);
	else
		mad_set_field(mask, (int)at, field, UINT32_MAX);
}

static void fields_lie_where_libibmad_has_them(void **state)
{
	static const unsigned pairs[][2] = {
		{ RMPP_VERSION, IB_SA_RMPP_VERS_F },
		{ RMPP_TYPE, IB_SA_RMPP_TYPE_F },
		{ RMPP_FLAGS, IB_SA_RMPP_FLAGS_F },
		{ SA_KEY, IB_SA_MKEY_F },
		{ SA_RECORD_WORDS, IB_SA_ATTROFFS_F },
		{ SA_COMPONENTS, IB_SA_COMPMASK_F },
		{ CPI_BASE_VERSION, IB_CPI_BASEVER_F },
		{ CPI_CLASS_VERSION, IB_CPI_CLASSVER_F },
		{ CPI_CAPABILITIES, IB_CPI_CAPMASK_F },
		{ CPI_CAPABILITIES2, IB_CPI_CAPMASK2_F },
		{ CPI_RESPONSE_TIME, IB_CPI_RESP_TIME_VALUE_F },
		{ CPI_REDIRECT_QPN, IB_CPI_REDIRECT_QP_F },
		{ CPI_REDIRECT_Q_KEY, IB_CPI_REDIRECT_QKEY_F },
		{ CPI_TRAP_Q_KEY, IB_CPI_TRAP_QKEY_F },
		{ RECORD_LID, IB_SA_NR_LID_F },
		{ GIR_BLOCK, IB_SA_GIR_BLOCKNUM_F },
		{ PR_DLID, IB_SA_PR_DLID_F },
		{ PR_SLID, IB_SA_PR_SLID_F },
		{ PR_PATH_COUNT, IB_SA_PR_NPATH_F },
		{ PR_SL, IB_SA_PR_SL_F },
		{ MPR_SOURCE_COUNT, IB_SA_MP_NSRC_F },
		{ MPR_DESTINATION_COUNT, IB_SA_MP_NDEST_F },
		{ MCM_Q_KEY, IB_SA_MCM_QKEY_F },
		{ MCM_MLID, IB_SA_MCM_MLID_F },
		{ MCM_TRAFFIC_CLASS, IB_SA_MCM_TCLASS_F },
		{ MCM_PKEY, IB_SA_MCM_PKEY_F },
		{ MCM_SL, IB_SA_MCM_SL_F },
		{ MCM_JOIN_STATE, IB_SA_MCM_JOIN_STATE_F },
		{ SR_ID, IB_SA_SR_ID_F },
		{ SR_PKEY, IB_SA_SR_PKEY_F },
		{ SR_LEASE, IB_SA_SR_LEASE_F },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
		uint8_t ours[MAD_SIZE] = { 0 }, theirs[MAD_SIZE];

		field_set(ours, pairs[i][0], UINT64_MAX);
		their_bits(pairs[i][1], field_bits(pairs[i][0]) > 32, 0, theirs);
		if (memcmp(ours, theirs, sizeof ours) != 0)
			fail_msg("%s differs", mad_field_name(pairs[i][1]));
	}
}

static void components_cover_libibmads_fields(void **state)
{
	static const struct {
		const struct record_type *type;
		unsigned component;
		enum MAD_FIELDS field;
		unsigned at;
	} cases[] = {
		{ &node_record_type, 4, IB_SA_NR_TYPE_F, 0 },
		{ &node_record_type, 7, IB_SA_NR_GUID_F, 0 },
		{ &node_record_type, 8, IB_SA_NR_PORT_GUID_F, 0 },
		{ &node_record_type, 13, IB_SA_NR_VENDORID_F, 0 },
		{ &node_record_type, 14, IB_SA_NR_NODEDESC_F, 0 },
		{ &path_record_type, 2, IB_SA_PR_DGID_F, 0 },
		{ &path_record_type, 3, IB_SA_PR_SGID_F, 0 },
		{ &path_record_type, 5, IB_SA_PR_SLID_F, 0 },
		{ &path_record_type, 12, IB_SA_PR_NPATH_F, 0 },
		{ &path_record_type, 15, IB_SA_PR_SL_F, 0 },
		{ &member_record_type, 1, IB_SA_MCM_PORTGID_F, 0 },
		{ &member_record_type, 5, IB_SA_MCM_MTU_F, 0 },
		{ &member_record_type, 9, IB_SA_MCM_RATE_F, 0 },
		{ &member_record_type, 17, IB_SA_MCM_PROXY_JOIN_F, 0 },
		{ &service_record_type, 1, IB_SA_SR_GID_F, 0 },
		{ &service_record_type, 5, IB_SA_SR_KEY_F, 0 },
		{ &service_record_type, 6, IB_SA_SR_NAME_F, 0 },
		{ &guid_record_type, 4, IB_SA_GIR_GUID0_F, 0 },
		{ &guid_record_type, 11, IB_SA_GIR_GUID7_F, 0 },
		{ &port_record_type, 3, IB_PORT_MKEY_F, 4 },
		{ &port_record_type, 7, IB_PORT_CAPMASK_F, 4 },
		{ &port_record_type, 15, IB_PORT_STATE_F, 4 },
		{ &port_record_type, 20, IB_PORT_LMC_F, 4 },
		{ &port_record_type, 31, IB_PORT_MTU_CAP_F, 4 },
		{ &port_record_type, 42, IB_PORT_GUID_CAP_F, 4 },
		{ &port_record_type, 53, IB_PORT_CAPMASK2_F, 4 },
		{ &port_record_type, 57, IB_PORT_LINK_SPEED_EXT_ENABLED_F, 4 },
		{ &switch_record_type, 5, IB_SW_LINEAR_FDB_TOP_F, 4 },
		{ &switch_record_type, 20, IB_SW_MCAST_FDB_TOP_F, 4 },
		{ &manager_record_type, 2, IB_SMINFO_GUID_F, 4 },
		{ &manager_record_type, 6, IB_SMINFO_STATE_F, 4 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		uint8_t ours[UMAD_LEN_SA_DATA], theirs[MAD_SIZE];

		record_mask(cases[i].type, COMPONENT(cases[i].component), ours);
		their_bits(cases[i].field, cases[i].type->components[cases[i].component] > 32, cases[i].at, theirs);
		if (memcmp(ours, theirs, sizeof ours) != 0)
			fail_msg("%s differs", mad_field_name(cases[i].field));
	}
}

/* libibmad and libibumad disagree on where the flow label lies. Linux and OpenSM side with libibumad. */
static void a_member_record_is_as_libibumad_has_it(void **state)
{
	struct umad_sa_mcmember_record theirs = { .mtu = 0x84,
						  .rate = 0x83,
						  .pkt_life = 0x92,
						  .sl_flow_hop = umad_sa_mcm_set_sl_flow_hop(3, 0xabcde, 7),
						  .scope_state = umad_sa_mcm_set_scope_state(5, 9) };
	static const unsigned fields[][2] = { { MCM_MTU, 0x84 }, { MCM_RATE, 0x83 },          { MCM_LIFETIME, 0x92 },
					      { MCM_SL, 3 },     { MCM_FLOW_LABEL, 0xabcde }, { MCM_HOP_LIMIT, 7 },
					      { MCM_SCOPE, 5 },  { MCM_JOIN_STATE, 9 } };

	assert_int_equal(sizeof theirs, MEMBER_RECORD_SIZE);
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		assert_int_equal(field_get((const uint8_t *)&theirs, fields[i][0]), fields[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fields_lie_where_libibmad_has_them),
		cmocka_unit_test(components_cover_libibmads_fields),
		cmocka_unit_test(a_member_record_is_as_libibumad_has_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
