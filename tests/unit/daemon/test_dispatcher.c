/* One device shared between the requests of hosts and the answers that the daemon waits for. */
#include "controller/manager/agent/dispatcher.h"
#include "tests/support/test.h"

/* Gives `requests` SA requests, a millisecond each, then one answer to an SMP, and then nothing. */
struct device {
	struct transport transport;
	uint8_t mad[MAD_SIZE];
	int requests;
	uint64_t clock_ms;
};

static enum transport_event receive(struct transport *transport, struct mad_packet *packet, unsigned wait_ms,
				    GError **error)
{
	struct device *device = (struct device *)transport;
	bool is_request = device->requests > 0;

	device->clock_ms += device->requests < 0 ? wait_ms : 1;
	field_set(device->mad, MAD_CLASS, is_request ? UMAD_CLASS_SUBN_ADM : UMAD_CLASS_SUBN_DIRECTED_ROUTE);
	field_set(device->mad, MAD_METHOD, is_request ? UMAD_METHOD_GET : UMAD_METHOD_GET_RESP);
	*packet = (struct mad_packet){ .data = device->mad, .length = MAD_SIZE };
	return device->requests-- < 0 ? TRANSPORT_IDLE : TRANSPORT_PACKET;
}

static uint64_t now(struct transport *transport)
{
	return ((struct device *)transport)->clock_ms;
}

static void close_device(struct transport *transport)
{
}

static void ignore_packet(void *context, const struct mad_packet *packet)
{
}

static void ignore(void *context)
{
}

static enum transport_event await_answer(struct device *device, int requests)
{
	static const struct transport_ops ops = { .receive = receive, .now = now, .close = close_device };
	static const struct dispatcher_hooks hooks = { ignore_packet, ignore, ignore, NULL };
	struct mad_packet packet;

	*device = (struct device){ .transport.ops = &ops, .requests = requests };
	struct dispatcher *dispatcher = dispatcher_new(&device->transport, &hooks);
	struct transport *channel = dispatcher_channel(dispatcher, CHANNEL_SMP);
	enum transport_event event = channel->ops->receive(channel, &packet, 100, NULL);

	dispatcher_free(dispatcher);
	return event;
}

static void an_answer_behind_a_storm_of_requests_is_not_late(void **state)
{
	struct device device;

	assert_int_equal(await_answer(&device, 1000), TRANSPORT_PACKET);
	assert_int_equal(await_answer(&device, -1), TRANSPORT_IDLE);
	assert_int_equal(device.clock_ms, 100);
	assert_int_equal(await_answer(&device, 1000000), TRANSPORT_IDLE);
	assert_true(device.clock_ms < 5000);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(an_answer_behind_a_storm_of_requests_is_not_late) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
