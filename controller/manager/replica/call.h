/*
 * A call from one fabctl manager to another: a request and an answer of any length, in Gets of SMInfo by directed
 * route. That is the one attribute that adapters pass to a manager, and it needs no LID, route or P_Key, so no spec can
 * cut it off. Each packet has a tag by a key that only its own call has. docs/development/formats.md gives the layout.
 */
#pragma once

#include "controller/fabric/mad/pipeline.h"
#include "schema/state/keyring.h"

enum { CALL_KEY_SIZE = 32, CALL_LIMIT = 64 << 20 };

struct call_key {
	uint8_t bytes[CALL_KEY_SIZE];
};

/* Whether the keyring has a secret to make one from. */
bool call_key_exists(const struct keyring *keyring);
/* False if it has none. */
bool call_key_derive(const struct keyring *keyring, struct call_key *key);
/* Whether it depends on the generated M_Key. */
bool call_key_is_generated(const struct keyring *keyring);

/* The far end of a call. */
struct callee {
	struct smp_pipeline *smp;
	struct smp_request route; /* a Get of its SMInfo */
	uint64_t port_guid;
	struct call_key key;
};

/* The error follows the callee's name, as in "does not answer". */
GBytes *call_make(const struct callee *callee, GBytes *request, GError **error);

/* For call_server.c: a packet is the 64 bytes of the attribute. */

enum {
	CALL_FIELD_MARK = FIELD(0, 32),
	CALL_FIELD_STEP = FIELD(32, 8),
	CALL_FIELD_INDEX = FIELD(40, 24),
	CALL_FIELD_TAG = FIELD(64, 64),
	CALL_FIELD_ID = FIELD(128, 32), /* the start of the callee's nonce */
	CALL_PAYLOAD_OFFSET = 20,
	CALL_PAYLOAD_SIZE = SMP_DATA_SIZE - CALL_PAYLOAD_OFFSET,
	CALL_NONCE_SIZE = 16,
	/* In the payload of an opening, after the caller's nonce. */
	CALL_FIELD_LENGTH = FIELD((CALL_PAYLOAD_OFFSET + CALL_NONCE_SIZE) * 8, 32),
	CALL_LENGTH_SIZE = 4, /* an answer begins with its own */
};

/* Reading the first piece of the answer carries the request out. */
enum call_step { CALL_OPEN = 1, CALL_PUT, CALL_GET, CALL_ANSWERING = 0x80 };

/* The key of one call. No packet of another call, or to another port, has a good tag by it. */
struct call_key call_key_for(const struct call_key *shared, uint64_t port_guid, const uint8_t *callers_nonce,
			     const uint8_t *callees_nonce);
void call_sign(const struct call_key *key, uint8_t *packet);
bool call_is_signed(const struct call_key *key, const uint8_t *packet);
void call_make_nonce(uint8_t nonce[CALL_NONCE_SIZE]);
