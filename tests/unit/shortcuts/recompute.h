/*
 * Linked with the wraps that meson.build lists, this repeats in full all that the daemon works out by a shortcut, and
 * fails the test unless the two are equal.
 */
#pragma once

/* How often each was taken. */
struct shortcut_counts {
	unsigned plans, plans_with_sets, plans_with_new_routes, plans_objected_to, plans_with_ports_waiting;
	unsigned identities, discoveries, frozen_copies, views, appended_memories;
};

extern struct shortcut_counts shortcut_counts;
