#include "controller/manager/replica/call_server.h"

#include "schema/base/bitset.h"

/* A call is kept for a while after its last packet, since that may be sent again. */
enum { MOST_CALLS = 4, CALL_KEPT_MS = 10000 };

struct open_call {
	uint8_t callers_nonce[CALL_NONCE_SIZE], nonce[CALL_NONCE_SIZE];
	struct call_key key;
	uint64_t expires; /* 0 for a free slot */
	uint8_t *request; /* whole pieces */
	uint64_t *received;
	size_t length, pieces;
	GByteArray *answer; /* NULL until the request has been carried out */
};

struct call_server {
	call_handler *handler;
	void *context;
	struct open_call calls[MOST_CALLS];
};

struct call_server *call_server_new(call_handler *handler, void *context)
{
	return g_memdup2(&(struct call_server){ .handler = handler, .context = context }, sizeof(struct call_server));
}

static void end_call(struct open_call *call)
{
	g_free(call->request);
	g_free(call->received);
	g_clear_pointer(&call->answer, g_byte_array_unref);
	*call = (struct open_call){ 0 };
}

void call_server_free(struct call_server *server)
{
	for (unsigned i = 0; server && i < MOST_CALLS; i++)
		end_call(&server->calls[i]);
	g_free(server);
}

bool call_server_takes(const uint8_t *packet)
{
	return field_get(packet, CALL_FIELD_MARK) == SM_INFO_CALL_MARK;
}

/* An opening that is sent again gets the call that it has opened. After that has ended it gets a new nonce. */
static struct open_call *open_call(struct call_server *server, const struct call_key *key, uint64_t port_guid,
				   const uint8_t *packet)
{
	const uint8_t *nonce = packet + CALL_PAYLOAD_OFFSET;
	const struct call_key opening_key = call_key_for(key, port_guid, nonce, NULL);
	struct open_call *oldest = server->calls;

	if (!call_is_signed(&opening_key, packet) || field_get(packet, CALL_FIELD_LENGTH) > CALL_LIMIT)
		return NULL;
	for (struct open_call *call = server->calls; call < server->calls + MOST_CALLS; call++) {
		if (call->expires && !memcmp(call->callers_nonce, nonce, CALL_NONCE_SIZE))
			return call;
		oldest = call->expires < oldest->expires ? call : oldest;
	}
	end_call(oldest);
	memcpy(oldest->callers_nonce, nonce, CALL_NONCE_SIZE);
	call_make_nonce(oldest->nonce);
	oldest->key = call_key_for(key, port_guid, nonce, oldest->nonce);
	oldest->length = field_get(packet, CALL_FIELD_LENGTH);
	oldest->pieces = (oldest->length + CALL_PAYLOAD_SIZE - 1) / CALL_PAYLOAD_SIZE;
	oldest->request = g_malloc0_n(oldest->pieces, CALL_PAYLOAD_SIZE);
	oldest->received = g_new0(uint64_t, bitset_words(oldest->pieces));
	return oldest;
}

static struct open_call *find_call(struct call_server *server, const uint8_t *packet)
{
	for (struct open_call *call = server->calls; call < server->calls + MOST_CALLS; call++)
		if (call->expires && field_get(call->nonce, FIELD(0, 32)) == field_get(packet, CALL_FIELD_ID) &&
		    call_is_signed(&call->key, packet))
			return call;
	return NULL;
}

static void carry_out(const struct call_server *server, struct open_call *call)
{
	g_autoptr(GBytes) request = g_bytes_new_static(call->request, call->length);
	g_autoptr(GBytes) answer = server->handler(server->context, request);
	uint32_t length = GUINT32_TO_BE((uint32_t)g_bytes_get_size(answer));

	call->answer = g_byte_array_append(g_byte_array_new(), (const guint8 *)&length, sizeof length);
	g_byte_array_append(call->answer, g_bytes_get_data(answer, NULL), (guint)g_bytes_get_size(answer));
}

/* Replaces the payload. */
static bool take_step(const struct call_server *server, struct open_call *call, uint8_t *packet)
{
	unsigned step = field_get(packet, CALL_FIELD_STEP);
	size_t index = field_get(packet, CALL_FIELD_INDEX);
	size_t at = index * CALL_PAYLOAD_SIZE;
	uint8_t *payload = packet + CALL_PAYLOAD_OFFSET;

	if (step == CALL_PUT && index < call->pieces) {
		memcpy(call->request + at, payload, CALL_PAYLOAD_SIZE);
		bitset_add(call->received, index);
	}
	if (step == CALL_GET && !call->answer && bitset_count(call->received, call->pieces) == call->pieces)
		carry_out(server, call);
	memset(payload, 0, CALL_PAYLOAD_SIZE);
	if (step == CALL_OPEN)
		memcpy(payload, call->nonce, CALL_NONCE_SIZE);
	else if (step == CALL_GET && call->answer && at < call->answer->len)
		memcpy(payload, call->answer->data + at, MIN(CALL_PAYLOAD_SIZE, call->answer->len - at));
	else
		return step == CALL_PUT && index < call->pieces;
	return true;
}

bool call_server_answer(struct call_server *server, const struct call_key *key, uint64_t port_guid, uint64_t now_ms,
			uint8_t *packet, GError **error)
{
	unsigned step = field_get(packet, CALL_FIELD_STEP);

	for (struct open_call *call = server->calls; call < server->calls + MOST_CALLS; call++)
		if (call->expires && now_ms >= call->expires)
			end_call(call);
	struct open_call *call =
		step == CALL_OPEN ? open_call(server, key, port_guid, packet) : find_call(server, packet);

	if (!call)
		return error_set(error, step == CALL_OPEN
						? "it is forged, or its sender has another key file"
						: "it is forged, or replayed from an exchange that has ended");
	call->expires = now_ms + CALL_KEPT_MS;
	if (!take_step(server, call, packet))
		return error_set(error, "it is out of order");
	field_set(packet, CALL_FIELD_STEP, step | CALL_ANSWERING);
	field_set(packet, CALL_FIELD_ID, field_get(call->nonce, FIELD(0, 32)));
	call_sign(&call->key, packet);
	return true;
}
