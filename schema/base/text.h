/* Text that people read, and text that strangers wrote. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Overwrites with '?' whatever could steer a terminal or break a line: control characters, direction overrides and
 * invalid UTF-8. Each output format still escapes its own markup.
 */
void text_make_inert(char *text);
/* The same, but newlines stay. */
void text_make_inert_lines(char *text);

/* An inert copy, cut to fit. */
void text_copy_inert(char *to, size_t size, const char *text);

/* Orders leaf2 before leaf10. Zero only for equal strings. */
int text_compare_natural(const char *a, const char *b);

/* Edits from one name to the other, ignoring case and all past 255 bytes. Swapping two neighbours is one edit. */
unsigned text_distance(const char *a, const char *b);

/* For sorting an array of strings in strcmp() order. */
int text_by_bytes(const void *left, const void *right);

/* "" for one, else "s". */
const char *text_plural(size_t count);

/* A number with thousands separators, as in printf("%s", text_count(n).text). */
struct count_text {
	char text[28];
};
struct count_text text_count(uint64_t count);
