/* Fields and table blocks that a device accepts but does not keep. Sending them again would never end. */
#pragma once

#include "controller/reconcile/plan/fields.h"
#include "controller/reconcile/plan/plan.h"

/* Looks records up, quickest when asked about the ports of a node in order. */
struct unkept_reader {
	const struct memory *memory;
	size_t latest;
};

/* The fields of PortInfo or SwitchInfo that the port did not keep when it was last sent `wanted`. */
uint32_t unkept_mask(struct unkept_reader *reader, const struct fabric *fabric, uint32_t port, unsigned attribute,
		     const uint8_t *wanted);
bool unkept_block(struct unkept_reader *reader, const struct fabric *fabric, const struct set *set);

/* What to remember of a Set. For a table, `fields` is ignored. */
struct unkept_fields unkept_record(const struct fabric *fabric, const struct set *set, uint32_t fields);
/* Adds records, in place of those that they supersede. */
void unkept_remember(struct memory *memory, const struct unkept_fields *records, size_t count);

/* Counts ports by what they do not keep, so that all make one finding. A zeroed one is empty. */
struct unkept_tally {
	struct {
		size_t ports;
		uint32_t example, latest;
	} kinds[MANAGED_FIELD_COUNT + 2];
};

void unkept_count(struct unkept_tally *tally, uint32_t port, unsigned attribute, uint32_t fields);
void unkept_report(const struct unkept_tally *tally, const struct scope *scope, struct findings *findings);
