/* The text that ibnetdiscover and iblinkinfo print. */
#pragma once

#include "schema/base/error.h"
#include "schema/fabric/fabric.h"

/*
 * Reads the nodes, cables, descriptions, LIDs, widths and speeds into a fabric whose attributes are otherwise those of
 * plausible devices. No table is known. `name` is for error messages.
 */
struct fabric *dump_parse(const char *name, const char *text, GError **error);

/* Appends the fabric in ibnetdiscover's format. */
void dump_format(const struct fabric *fabric, GString *out);
