/* What SMInfo requests and traps get back, byte for byte. */
#include "controller/manager/agent/responder.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

enum { GUID = 0x10, M_KEY = 0x4d, SM_KEY = 0x53 };

static uint8_t reply[MAD_SIZE];
static bool replied;
static uint64_t clock_ms;

static bool capture(struct transport *transport, const struct mad_packet *packet, unsigned timeout_ms, GError **error)
{
	assert_int_equal(timeout_ms, 0);
	memcpy(reply, packet->data, MAD_SIZE);
	return replied = true;
}

static uint64_t now(struct transport *transport)
{
	return clock_ms;
}

static struct responder *standby(unsigned protection)
{
	static const struct transport_ops ops = { .send = capture, .now = now };
	static struct transport transport = { .ops = &ops };
	struct responder *responder = responder_new(&transport);

	responder_set_self(
		responder,
		&(struct self){
			GUID, M_KEY, protection, { .sm_key = SM_KEY }, 7, .state = SM_STANDBY, .digest = "abcd" });
	return responder;
}

static bool deliver(struct responder *responder, uint8_t *mad, unsigned method, unsigned attribute)
{
	field_set(mad, MAD_CLASS,
		  method == UMAD_METHOD_TRAP ? UMAD_CLASS_SUBN_LID_ROUTED : UMAD_CLASS_SUBN_DIRECTED_ROUTE);
	field_set(mad, MAD_METHOD, method);
	field_set(mad, MAD_ATTRIBUTE, attribute);
	field_set(mad, MAD_TID, 0x0102030405060708);
	replied = false;
	responder_receive(responder, &(struct mad_packet){ { .lid = 5 }, mad, MAD_SIZE, false });
	return replied;
}

/* A Get if `control` is 0, else a master's Set. */
static bool ask(struct responder *responder, uint64_t m_key, uint64_t sm_key, unsigned control)
{
	uint8_t mad[MAD_SIZE] = { 0 };

	field_set(mad, SMP_M_KEY, m_key);
	field_set(mad, MAD_MODIFIER, control);
	field_set(mad + SMP_DATA_OFFSET, SMI_KEY, sm_key);
	field_set(mad + SMP_DATA_OFFSET, SMI_STATE, SM_MASTER);
	return deliver(responder, mad, control ? UMAD_METHOD_SET : UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO);
}

static uint64_t answer(unsigned field)
{
	return field_get64(reply + SMP_DATA_OFFSET, field);
}

static void the_m_key_guards_the_sm_key(void **state)
{
	struct responder *open = standby(1);
	struct responder *closed = standby(2);

	assert_true(ask(open, M_KEY, 0, 0));
	assert_true(answer(SMI_KEY) == SM_KEY && answer(SMI_GUID) == GUID && answer(SMI_PRIORITY) == 7 &&
		    !answer(SMI_MARK));
	assert_true(field_get(reply, SMP_RETURNING) && field_get64(reply, MAD_TID) == 0x0102030405060708);
	assert_true(ask(open, 0, 0, 0));
	assert_int_equal(answer(SMI_KEY), 0);
	assert_false(ask(closed, 0, 0, 0));
	responder_free(open);
	responder_free(closed);
}

static void the_default_sm_key_is_told_to_all_but_opens_nothing(void **state)
{
	struct responder *responder = standby(1);

	responder_set_self(responder, &(struct self){ GUID, M_KEY, 1, KEYRING_DEFAULT, .state = SM_STANDBY });
	assert_true(ask(responder, 0, 0, 0));
	assert_int_equal(answer(SMI_KEY), 1);
	assert_false(ask(responder, 0, 1, SM_CONTROL_DISABLE));
	responder_free(responder);
}

static void a_control_needs_both_keys_and_the_right_state(void **state)
{
	struct responder *responder = standby(0);

	assert_false(ask(responder, 0, SM_KEY, SM_CONTROL_HANDOVER));
	assert_true(ask(responder, M_KEY, 1, SM_CONTROL_HANDOVER));
	assert_true(smp_status(reply) && !answer(SMI_KEY) && !responder_wait(responder, 0));
	assert_true(ask(responder, M_KEY, SM_KEY, SM_CONTROL_HANDOVER));
	assert_true(!smp_status(reply) && answer(SMI_STATE) == SM_MASTER);
	assert_true(ask(responder, M_KEY, SM_KEY, SM_CONTROL_DISABLE));
	assert_true(smp_status(reply));
	assert_int_equal(responder_take(responder).control, SM_CONTROL_HANDOVER);
	responder_free(responder);
}

static void a_storm_of_traps_is_repressed_but_hardly_reaches_the_loop(void **state)
{
	struct responder *responder = standby(0);
	uint8_t mad[MAD_SIZE] = { 0 };
	size_t heard = 0;

	field_set(mad + SMP_DATA_OFFSET, NOTICE_IS_GENERIC, 1);
	field_set(mad + SMP_DATA_OFFSET, NOTICE_TRAP_NUMBER, UMAD_SM_LINK_STATE_CHANGED_TRAP);
	for (clock_ms = 0; clock_ms < 3000; clock_ms++) {
		assert_true(deliver(responder, mad, UMAD_METHOD_TRAP, UMAD_ATTR_NOTICE));
		struct inbox inbox = responder_take(responder);

		heard += inbox.traps.count + inbox.muted.count;
		inbox_clear(&inbox);
	}
	assert_int_equal(field_get(reply, MAD_METHOD), UMAD_METHOD_TRAP_REPRESS);
	assert_int_equal(heard, 10 + 3);
	responder_free(responder);
}

static void a_trap_with_no_sender_gets_no_key(void **state)
{
	struct responder *responder = standby(0);
	uint8_t mad[MAD_SIZE] = { 0 };

	assert_true(deliver(responder, mad, UMAD_METHOD_TRAP, UMAD_ATTR_NOTICE));
	replied = false;
	responder_receive(responder, &(struct mad_packet){ { .lid = LID_PERMISSIVE }, mad, MAD_SIZE, false });
	field_set(mad, MAD_CLASS, UMAD_CLASS_SUBN_DIRECTED_ROUTE);
	responder_receive(responder, &(struct mad_packet){ { .lid = 5 }, mad, MAD_SIZE, false });
	assert_false(replied);
	responder_free(responder);
}

static void the_key_of_a_host_that_has_left_is_forgotten(void **state)
{
	struct responder *responder = standby(0);
	g_autoptr(fabric_t) fabric = topology_two_level(1, 1, 2);
	uint32_t host = topology_port(fabric, "node0002 mlx5_0", 1);
	uint8_t mad[MAD_SIZE] = { 0 };

	field_set(fabric_port(fabric, host)->info, PI_LID, 5);
	fabric_port(fabric, host)->m_key = M_KEY;
	for (unsigned present = 2; present--;) {
		responder_learn_lids(responder, fabric);
		assert_true(deliver(responder, mad, UMAD_METHOD_TRAP, UMAD_ATTR_NOTICE));
		assert_int_equal(field_get64(reply, SMP_M_KEY), present ? M_KEY : 0);
		fabric_unlink(fabric, host);
	}
	responder_free(responder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_m_key_guards_the_sm_key),
		cmocka_unit_test(the_default_sm_key_is_told_to_all_but_opens_nothing),
		cmocka_unit_test(a_control_needs_both_keys_and_the_right_state),
		cmocka_unit_test(a_storm_of_traps_is_repressed_but_hardly_reaches_the_loop),
		cmocka_unit_test(a_trap_with_no_sender_gets_no_key),
		cmocka_unit_test(the_key_of_a_host_that_has_left_is_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
