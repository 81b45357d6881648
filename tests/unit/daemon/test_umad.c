/* The libibumad transport, with the library's calls replaced by a port that answers late. */
#include <errno.h>
#include <infiniband/umad.h>

#include "controller/fabric/mad/umad.h"
#include "tests/support/test.h"

static struct {
	unsigned unanswered, polls;
	unsigned delay; /* the polls that find nothing before each answer */
	bool closed_early;
	bool taken[UINT8_MAX + 1]; /* by class: some agent, ours or another's, receives its requests */
} device;

int umad_init(void)
{
	return 0;
}

int umad_get_port(const char *ca_name, int portnum, umad_port_t *port)
{
	*port = (umad_port_t){ .portnum = 1 };
	return 0;
}

int umad_release_port(umad_port_t *port)
{
	return 0;
}

int umad_open_port(const char *ca_name, int portnum)
{
	return 0;
}

int umad_register(int portid, int mgmt_class, int mgmt_version, uint8_t rmpp_version,
		  long method_mask[16 / sizeof(long)])
{
	if (method_mask && device.taken[mgmt_class])
		return -EPERM;
	device.taken[mgmt_class] |= method_mask != NULL;
	return 0;
}

int umad_get_issm_path(const char *ca_name, int portnum, char path[], int max)
{
	g_strlcpy(path, "/dev/null", (size_t)max);
	return 0;
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
	device.unanswered++;
	return 0;
}

int umad_poll(int portid, int timeout_ms)
{
	return ++device.polls % (device.delay + 1) || !device.unanswered ? -ETIMEDOUT : 0;
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
	field_set(umad_get_mad(umad), MAD_METHOD, UMAD_METHOD_GET_RESP);
	device.unanswered--;
	return 0;
}

int umad_close_port(int portid)
{
	device.closed_early = device.unanswered;
	return 0;
}

static struct transport *with_requests(unsigned count, unsigned delay)
{
	struct transport *transport = umad_transport_open(NULL, 0, NULL);
	const uint8_t mad[MAD_SIZE] = { 1, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, UMAD_METHOD_GET };

	device.polls = 0;
	device.delay = delay;
	while (count--)
		assert_true(transport->ops->send(transport, &(struct mad_packet){ .data = mad, .length = MAD_SIZE },
						 100, NULL));
	return transport;
}

static void closing_waits_for_the_answers_that_are_due(void **state)
{
	transport_close(with_requests(3, 2));
	assert_false(device.closed_early);
}

static void closing_is_prompt_when_none_is(void **state)
{
	struct transport *transport = with_requests(1, 0);
	struct mad_packet answer;

	assert_int_equal(transport->ops->receive(transport, &answer, 0, NULL), TRANSPORT_PACKET);
	transport_close(transport);
	assert_int_equal(device.polls, 1);
}

static void serving_works_once_the_other_manager_has_let_go(void **state)
{
	g_autoptr(transport_t) transport = umad_transport_open(NULL, 0, NULL);
	g_autoptr(GError) error = NULL;

	device.taken[UMAD_CLASS_SUBN_DIRECTED_ROUTE] = true;
	assert_false(transport->ops->serve(transport, true, &error));
	assert_contains(error->message, "another subnet manager has this port");
	device.taken[UMAD_CLASS_SUBN_DIRECTED_ROUTE] = false;
	assert_true(transport->ops->serve(transport, true, NULL));
	assert_true(device.taken[UMAD_CLASS_SUBN_DIRECTED_ROUTE]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(closing_waits_for_the_answers_that_are_due),
		cmocka_unit_test(closing_is_prompt_when_none_is),
		cmocka_unit_test(serving_works_once_the_other_manager_has_let_go),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
