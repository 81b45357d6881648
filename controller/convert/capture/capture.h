/* The fabric as the fabric.yaml that a person would have written. */
#pragma once

#include "schema/fabric/fabric.h"
#include "schema/fabric/finding.h"

struct capture_options {
	bool pin_guids;    /* of every node; else only of those that nothing else would identify */
	bool cabling_only; /* the tables are a simulator's, and say nothing of the real fabric */
};

/*
 * Appends a complete file. Tables that have not been read are left out. Whatever looks wrong, or cannot be said in
 * the file, is added to `findings`: as an error if it makes the file incomplete.
 */
void capture_format(const struct fabric *fabric, struct capture_options options, GString *out,
		    struct findings *findings);
