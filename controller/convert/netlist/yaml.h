/* Writing fabric.yaml: scalars, lists and comments in which a stranger's text stays text. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Quoted, unless it is a plain word. */
void yaml_scalar(GString *out, const char *text);
/* "[a, b]", going on to new lines of `indent` spaces where it grows long. */
void yaml_list(GString *out, const GPtrArray *texts, unsigned indent);
/* "# text" and a newline, after `indent` spaces. */
void yaml_comment(GString *out, unsigned indent, const char *format, ...) G_GNUC_PRINTF(3, 4);
