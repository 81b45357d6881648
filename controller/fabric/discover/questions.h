/* What a survey asks of whom, and how each question is put. */
#pragma once

#include "controller/fabric/mad/engine.h"
#include "schema/fabric/vendor.h"

struct question {
	uint32_t port, index;
	enum vendor_item item;
};

/*
 * The first index from `from` on that is worth asking about at this port, given the answers so far; or NONE. A node's
 * item is worth asking at each of its endports.
 */
uint32_t question_next(const struct fabric *fabric, uint32_t port, enum vendor_item item, uint32_t from);
/* Writes the Get. False if there is no way to the port. */
bool question_encode(const struct fabric *fabric, const struct question *question, bool by_lid,
		     struct mad_attempt *attempt);
/* Whether an answer is about the port that was asked for. */
bool question_is_answered(const struct fabric *fabric, const struct question *question, const uint8_t *data);
