/* Calls between managers, over a wire on which packets can be recorded, changed and played again. */
#include "controller/manager/replica/call_server.h"
#include "tests/support/test.h"

enum { GUID = 0x1234, NOBODY = -1 };

typedef struct {
	uint8_t bytes[SMP_DATA_SIZE];
} packet_t;

struct wire {
	struct transport transport; /* first, so that one converts to the other */
	struct call_server *server;
	struct call_key key; /* the server's */
	uint64_t now;
	unsigned carried_out, rejected;
	VEC(packet_t) requests, answers;
	int changed_request, changed_answer; /* by number: the one that has a bit flipped */
	bool plays_answers;                  /* from `answers`, in place of the server's */
	size_t sent;
	GQueue replies;
	uint8_t current[MAD_SIZE];
};

static GBytes *reverse(void *context, GBytes *request)
{
	g_autofree char *text = g_strndup(g_bytes_get_data(request, NULL), g_bytes_get_size(request));

	((struct wire *)context)->carried_out++;
	return g_bytes_new(g_strreverse(text), g_bytes_get_size(request));
}

static bool deliver(struct wire *wire, uint8_t *packet, GError **error)
{
	bool is_answered = call_server_answer(wire->server, &wire->key, GUID, wire->now, packet, error);

	wire->rejected += !is_answered;
	return is_answered;
}

static bool wire_send(struct transport *transport, const struct mad_packet *sent, unsigned timeout_ms, GError **error)
{
	struct wire *wire = (struct wire *)transport;
	uint8_t *mad = g_memdup2(sent->data, MAD_SIZE);
	packet_t *packet = (packet_t *)(mad + SMP_DATA_OFFSET);
	int number = (int)wire->sent++;
	bool is_answered = true;

	assert_true(call_server_takes(packet->bytes));
	vec_push(&wire->requests, *packet);
	packet->bytes[SMP_DATA_SIZE - 1] ^= number == wire->changed_request;
	if (wire->plays_answers) {
		*packet = wire->answers.items[number];
	} else {
		is_answered = deliver(wire, packet->bytes, NULL);
		vec_push(&wire->answers, *packet);
	}
	packet->bytes[SMP_DATA_SIZE - 1] ^= number == wire->changed_answer;
	smp_make_response(mad, is_answered ? 0 : UMAD_STATUS_INVALID_ATTR_VALUE);
	g_queue_push_tail(&wire->replies, mad);
	return true;
}

static enum transport_event wire_receive(struct transport *transport, struct mad_packet *packet, unsigned wait_ms,
					 GError **error)
{
	struct wire *wire = (struct wire *)transport;
	g_autofree uint8_t *mad = g_queue_pop_head(&wire->replies);

	assert_non_null(mad);
	*packet = (struct mad_packet){ .data = memcpy(wire->current, mad, MAD_SIZE), .length = MAD_SIZE };
	return TRANSPORT_PACKET;
}

static uint64_t wire_now(struct transport *transport)
{
	return ((struct wire *)transport)->now;
}

static struct call_key key_of(uint64_t sa_key)
{
	struct call_key key;

	assert_true(call_key_derive(&(struct keyring){ .sm_key = 7, .sa_key = sa_key }, &key));
	return key;
}

static int set_up(void **state)
{
	static const struct transport_ops ops = { .send = wire_send, .receive = wire_receive, .now = wire_now };
	struct wire *wire = *state = g_new(struct wire, 1);

	*wire = (struct wire){ { .ops = &ops }, call_server_new(reverse, wire), key_of(9),
			       .now = 1,        .changed_request = NOBODY,      .changed_answer = NOBODY };
	return 0;
}

static int tear_down(void **state)
{
	struct wire *wire = *state;

	call_server_free(wire->server);
	vec_free(&wire->requests);
	vec_free(&wire->answers);
	g_free(wire);
	return 0;
}

/* The answer, or else the error. Release with g_free(). */
static char *call(struct wire *wire, const char *text, uint64_t sa_key, uint64_t port_guid)
{
	g_autoptr(smp_pipeline_t) smp = smp_pipeline_new(&wire->transport, &(struct spec_smp){ 8, 2, 100, 0 });
	const struct callee callee = {
		smp, { .method = UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_SM_INFO }, port_guid, key_of(sa_key)
	};
	g_autoptr(GBytes) request = g_bytes_new_static(text, strlen(text));
	g_autoptr(GError) error = NULL;

	wire->sent = 0;
	g_autoptr(GBytes) answer = call_make(&callee, request, &error);

	return answer ? g_strndup(g_bytes_get_data(answer, NULL), g_bytes_get_size(answer)) : g_strdup(error->message);
}

#define assert_call(wire, text, sa_key, port_guid, part)                     \
	do {                                                                 \
		g_autofree char *got_ = call(wire, text, sa_key, port_guid); \
		assert_contains(got_, part);                                 \
	} while (0)

static void any_length_arrives_whole(void **state)
{
	static const size_t lengths[] = { 1, 39, 40, 41, 44, 45, 88, 2816, 2817, 10000 };

	for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
		g_autofree char *text = g_strnfill(lengths[i], 'a');

		for (size_t at = 0; at < lengths[i]; at++)
			text[at] = (char)('a' + at % 23);
		g_autofree char *answer = call(*state, text, 9, GUID);

		assert_string_equal(g_strreverse(answer), text);
	}
}

static void another_key_or_another_port_opens_no_call(void **state)
{
	struct wire *wire = *state;

	assert_call(wire, "abc", 8, GUID, "does not accept this manager's keys");
	assert_call(wire, "abc", 9, GUID + 1, "does not accept this manager's keys");
	assert_int_equal(wire->carried_out, 0);
}

static void a_changed_packet_is_noticed_at_either_end(void **state)
{
	struct wire *wire = *state;

	for (wire->changed_request = 0; wire->changed_request < 3; wire->changed_request++)
		g_free(call(wire, "abc", 9, GUID));
	assert_true(!wire->carried_out && wire->rejected == 3);
	wire->changed_request = NOBODY;
	for (wire->changed_answer = 0; wire->changed_answer < 3; wire->changed_answer++)
		assert_call(wire, "abc", 9, GUID, "forged or replayed");
}

static void a_replayed_call_is_never_carried_out_again(void **state)
{
	struct wire *wire = *state;

	assert_call(wire, "abc", 9, GUID, "cba");
	/* At once it passes for a retry, and later for what it is. */
	for (unsigned is_late = 0; is_late < 2; is_late++, wire->now += 60000)
		vec_each(recorded, &wire->requests) {
			g_autoptr(GError) error = NULL;
			packet_t packet = *recorded;

			if (!deliver(wire, packet.bytes, &error))
				assert_contains(error->message, "replayed");
		}
	assert_true(wire->carried_out == 1 && wire->rejected == wire->requests.count - 1);
	wire->plays_answers = true;
	assert_call(wire, "abc", 9, GUID, "forged or replayed");
}

static void the_default_keys_are_no_secret(void **state)
{
	struct keyring keyring = KEYRING_DEFAULT;
	struct call_key keys[2];

	assert_false(call_key_derive(&keyring, &keys[0]));
	for (unsigned i = 0; i < 2; i++) {
		keyring.generated.seed = i + 1;
		assert_true(call_key_derive(&keyring, &keys[i]));
	}
	assert_memory_not_equal(&keys[0], &keys[1], sizeof keys[0]);
}

static void one_key_that_others_may_hold_is_not_enough(void **state)
{
	const struct keyring known[] = { { .sm_key = 1, .sa_key = 0x5a }, { .sm_key = 0x5b, .sa_key = 1 } };

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
		struct keyring whole = known[i];
		struct call_key keys[2];

		whole.manages_m_key = true;
		whole.m_keys[0].value = 0x1234;
		assert_true(call_key_derive(&known[i], &keys[0]) && call_key_derive(&whole, &keys[1]));
		assert_memory_not_equal(&keys[0], &keys[1], sizeof keys[0]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(any_length_arrives_whole, set_up, tear_down),
		cmocka_unit_test_setup_teardown(another_key_or_another_port_opens_no_call, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_changed_packet_is_noticed_at_either_end, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_replayed_call_is_never_carried_out_again, set_up, tear_down),
		cmocka_unit_test(the_default_keys_are_no_secret),
		cmocka_unit_test(one_key_that_others_may_hold_is_not_enough),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
