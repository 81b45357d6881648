/* Asks devices for the attributes that only some of them have. It sends no Set, and a silence marks nothing. */
#pragma once

#include "controller/fabric/mad/transport.h"
#include "schema/fabric/vendor.h"
#include "schema/spec/spec.h"

struct survey_options {
	unsigned topics; /* enum vendor_topic */
	struct spec_smp limits;
	bool by_lid; /* SMPs too go by LID, so that their TIDs cannot meet those of another thread's directed routes */
	const uint64_t *ports;       /* a bitset of those to ask about, or NULL for all */
	bool (*stop)(void *context); /* or NULL. Asked before each packet */
	void *context;
};

/*
 * Replaces what a discovered fabric holds about these topics, and changes nothing else of it. Cables, temperatures and
 * bit errors need LIDs, routes and the local port's P_Keys. Fails if SMPs cannot be sent, or when told to stop.
 *
 * Some devices drop what they do not know. So a few of each model are asked first, with little patience, and the rest
 * only if one of those replies.
 */
bool survey(struct fabric *fabric, struct transport *transport, const struct survey_options *options, GError **error);
