/* Shares out the SLs and VLs between QoS classes and routing lanes. */
#pragma once

#include "policies/qos.h"

/* A class keeps the SL and the VL that the file gives it for lane 0, and takes the lowest free ones for the others. */
struct lane_shares {
	uint16_t class_sls;             /* a set: those that the file uses, and 0 */
	uint8_t sl[SL_COUNT][SL_COUNT]; /* by a class's SL, then lane SL */
	uint8_t vl[SL_COUNT][SL_COUNT]; /* by a class's VL, then lane */
	/* By real SL. */
	uint8_t first_vl[SL_COUNT]; /* that of its class */
	uint8_t lane[SL_COUNT];     /* its lane SL */
};

/* Whether the file allows routing more than one lane, on a fabric that has them. */
bool qos_grants_lanes(const struct spec *spec);

/* Whether a link between switches runs so few VLs that routing gets fewer than the file allows. */
bool qos_link_limits_lanes(const struct scope *scope);

/* The lanes must be within qos_lane_budget(). */
struct lane_shares lane_shares_allot(const struct scope *scope, const struct lanes *lanes);
/* As far as SL 0's class has the SLs and VLs from 0 upwards, the numbers of its lanes are the real ones. */
struct lane_budget qos_unshifted_lanes(const struct scope *scope, struct lane_budget granted);
/* Whether a class of the set `before` gets other SLs for its lanes among the classes of `now`, or loses them. */
bool lane_shares_move(uint16_t before, uint16_t now, unsigned sl_count);
void lane_shares_report(const struct lane_shares *shares, const struct spec *spec, const struct lanes *lanes,
			struct findings *findings);
/* The set of SLs that the spec gives to some traffic. It is all that lanes and QoS tables ask of the partitions. */
uint16_t qos_class_sls(const struct spec *spec);
