/* What matters from HDR on, where FEC hides a bad cable from the error counters: bit error rates, and heat. */
#pragma once

#include <jansson.h>

#include "policies/cabling/identity.h"
#include "schema/fabric/vendor_facts.h"

#define TOPIC_HEALTH (TOPIC_BIT_ERRORS | TOPIC_CABLES | TOPIC_TEMPERATURE)

/* An earlier survey of the same fabric, from which FEC counters get a rate. */
struct earlier_survey {
	struct vendor_answers *answers; /* or NULL */
	uint64_t age_ms;
};

/* What a port receives. A number that is unknown is NAN. */
struct port_signal {
	double rates[BER_COUNT]; /* by the device; or by its FEC counters, where they show worse */
	double celsius;          /* of its cable */
	double corrected_symbols, uncorrectable_blocks;
};

struct port_signal signal_read(const struct fabric *fabric, uint32_t port, struct earlier_survey earlier);
bool signal_has_rate(const struct port_signal *signal);

/* The rate that is worst for its limit. Above 1, `share` is over it. */
struct signal_verdict {
	double share;
	enum error_rate which;
};

struct signal_verdict signal_judge(const struct port_signal *signal, const struct spec_limits *limits);
/* "effective_ber 3e-10, limit 1e-11" */
const char *signal_evidence(struct arena *arena, const struct port_signal *signal, enum error_rate which,
			    const struct spec_limits *limits);
/* Appends what is known, each with ", " before it unless `out` still has the length `start`. */
void signal_describe(const struct port_signal *signal, size_t start, GString *out);
/* Adds a member for each number to a port's object. */
void signal_add_to_json(const struct port_signal *signal, json_t *port);

/* Adds a finding for each chip and cable that is over its limit. Returns how many gave a temperature. */
size_t heat_check(const struct scope *scope, struct findings *findings);
