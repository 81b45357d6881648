/* Writing fabric.yaml: scalars, lists and comments in which a stranger's text stays text, and names as ranges. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Quoted, unless it is a plain word. */
void yaml_scalar(GString *out, const char *text);
/* "[a, b]", going on to new lines of `indent` spaces where it grows long. */
void yaml_list(GString *out, const GPtrArray *texts, unsigned indent);
/* "# text" and a newline, after `indent` spaces. */
void yaml_comment(GString *out, unsigned indent, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Range expressions of readable length for these distinct names. They are freed with the array. */
GPtrArray *fold_names(const char *const *names, size_t count);
/* The same, but they expand to the names in the order given. */
GPtrArray *fold_names_in_order(const char *const *names, size_t count);
