/* Asking another master's SA for path SLs, where that SA misbehaves. */
#include "controller/fabric/discover/path_sls.h"
#include "schema/wire/sa.h"
#include "tests/support/lab.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

enum { SA_LID = 999, SWITCHES = 8, QUEUE = 64 };

/* It answers each query at once, in order. */
struct other_sa {
	struct transport base;
	unsigned sl, answers_left, status, sender, method, delay_ms;
	uint8_t queue[QUEUE][MAD_SIZE];
	unsigned queries, queued, taken;
	uint64_t time;
};

static bool take_query(struct transport *transport, const struct mad_packet *packet, unsigned timeout_ms G_GNUC_UNUSED,
		       GError **error G_GNUC_UNUSED)
{
	struct other_sa *sa = (struct other_sa *)transport;

	assert_int_equal(field_get(packet->data, MAD_METHOD), UMAD_METHOD_GET);
	sa->queries++;
	if (!sa->answers_left || sa->queued - sa->taken == QUEUE)
		return true;
	uint8_t *answer = memcpy(sa->queue[sa->queued++ % QUEUE], packet->data, MAD_SIZE);

	sa->answers_left--;
	field_set(answer, MAD_METHOD, sa->method);
	field_set(answer, MAD_STATUS, sa->status);
	field_set(answer + SA_HEADER_SIZE, PR_SL, sa->sl);
	return true;
}

static enum transport_event give_answer(struct transport *transport, struct mad_packet *packet, unsigned wait_ms,
					GError **error G_GNUC_UNUSED)
{
	struct other_sa *sa = (struct other_sa *)transport;

	sa->time += sa->taken == sa->queued ? wait_ms : sa->delay_ms;
	if (sa->taken == sa->queued)
		return TRANSPORT_IDLE;
	*packet =
		(struct mad_packet){ { .lid = (uint16_t)sa->sender }, sa->queue[sa->taken++ % QUEUE], MAD_SIZE, false };
	return TRANSPORT_PACKET;
}

static uint64_t tell_time(struct transport *transport)
{
	return ((struct other_sa *)transport)->time;
}

static struct other_sa honest_sa(unsigned sl)
{
	static const struct transport_ops ops = { .send = take_query, .receive = give_answer, .now = tell_time };

	return (struct other_sa){
		.base.ops = &ops, .sl = sl, .answers_left = UINT_MAX, .sender = SA_LID, .method = UMAD_METHOD_GET_RESP
	};
}

static int set_up(void **state)
{
	struct lab *lab = *state = lab_new(topology_torus(SWITCHES, 1, 1, 4));

	lab_apply(lab);
	lab_restart(lab);
	lab_update(lab);
	field_set(fabric_port(lab->seen, lab->seen->local_port)->info, PI_SM_LID, SA_LID);
	return 0;
}

static int tear_down(void **state)
{
	lab_free(*state);
	return 0;
}

static void ask(void **state, struct other_sa *sa, struct path_sls **held)
{
	discover_path_sls(((struct lab *)*state)->seen, &sa->base, held);
}

static void a_master_that_dies_midway_does_not_spoil_its_earlier_answer(void **state)
{
	struct other_sa first = honest_sa(1), dying = honest_sa(2), next = honest_sa(3);
	g_autoptr(path_sls_t) held = NULL;
	g_autoptr(path_sls_t) part = NULL;

	ask(state, &first, &held);
	dying.answers_left = 5;
	ask(state, &dying, &held);
	assert_int_equal(path_sls_span(held), 2);
	ask(state, &next, &held);
	assert_int_equal(path_sls_span(held), 4);

	dying.answers_left = 5;
	ask(state, &dying, &part);
	assert_int_equal(path_sls_span(part), 3);
}

static void silence_and_what_is_no_answer_are_given_up_within_seconds(void **state)
{
	struct other_sa sas[] = { honest_sa(1), honest_sa(1), honest_sa(1), honest_sa(1) };

	sas[0].answers_left = 0;
	sas[1].status = UMAD_STATUS_BUSY;
	sas[2].sender = SA_LID + 1;
	sas[3].method = UMAD_METHOD_GET;
	for (struct other_sa *sa = sas; sa < sas + G_N_ELEMENTS(sas); sa++) {
		g_autoptr(path_sls_t) held = NULL;

		ask(state, sa, &held);
		assert_null(held);
		assert_in_range(sa->time, 1000, 4000);
		assert_in_range(sa->queries, 1, 64);
	}
}

static void a_slow_sa_gets_twenty_seconds(void **state)
{
	struct other_sa sa = honest_sa(1);
	g_autoptr(path_sls_t) held = NULL;

	sa.delay_ms = 60;
	ask(state, &sa, &held);
	assert_non_null(held);
	assert_in_range(sa.time, 20000, 22000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_master_that_dies_midway_does_not_spoil_its_earlier_answer),
		cmocka_unit_test(silence_and_what_is_no_answer_are_given_up_within_seconds),
		cmocka_unit_test(a_slow_sa_gets_twenty_seconds),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
