#include "controller/manager/replica/shipment.h"

#include "schema/base/json.h"
#include "schema/base/zstd.h"

/* A master repairs nothing while it sends one. */
enum { SHIPMENT_REVISIONS = 100, SHIPMENT_BYTES = 4 << 20 };

void letter_clear(struct letter *letter)
{
	g_clear_pointer(&letter->head, json_decref);
	g_clear_pointer(&letter->body, g_bytes_unref);
}

GBytes *letter_encode(const struct letter *letter)
{
	GString *bytes = g_string_new(NULL);

	json_append_whole(bytes, letter->head);
	g_string_append_c(bytes, '\n');
	if (letter->body)
		g_string_append_len(bytes, g_bytes_get_data(letter->body, NULL),
				    (gssize)g_bytes_get_size(letter->body));
	return g_string_free_to_bytes(bytes);
}

struct letter letter_decode(GBytes *bytes)
{
	gsize size = 0;
	const char *data = g_bytes_get_data(bytes, &size);
	const char *end = size ? memchr(data, '\n', size) : NULL;

	if (!end)
		return (struct letter){ 0 };
	size_t length = (size_t)(end - data);

	return (struct letter){ json_loadb(data, length, 0, NULL), g_bytes_new(end + 1, size - length - 1) };
}

uint64_t letter_number(const struct letter *letter, const char *key)
{
	return json_count_of(letter->head, key);
}

/* Appends a line for each part of the revision that the one before has not. */
static bool append_new_parts(struct revision_log *log, const struct revision *before, const struct revision *revision,
			     GString *lines, GError **error)
{
	for (enum revision_part part = 0; part < PART_COUNT; part++) {
		g_autofree char *text = NULL;

		if (g_str_equal(before->parts[part], revision->parts[part]))
			continue;
		if (!revision_log_part(log, revision, part, &text, error))
			return false;
		if (text)
			g_string_append_c(g_string_append(lines, text), '\n');
	}
	return true;
}

static bool read_base(struct revision_log *log, uint64_t number, struct revision *base, GError **error)
{
	*base = (struct revision){ 0 };
	return !number || revision_log_get(log, number, base, error);
}

/* What the revisions after `base` are compressed against: its parts; or, with a mask, the others and its document. */
static bool read_base_text(struct revision_log *log, const struct revision *base, uint64_t left_out, GString *text,
			   GError **error)
{
	struct revision known = { 0 };
	enum revision_outcome ignored;
	g_autofree char *document = left_out ? revision_log_document(log, base->number, &ignored) : NULL;

	g_string_append(text, document ? document : "");
	for (enum revision_part part = 0; part < PART_COUNT; part++)
		if (left_out >> part & 1)
			g_strlcpy(known.parts[part], base->parts[part], HASH_SIZE);
	return append_new_parts(log, &known, base, text, error);
}

/* Clients' changes are many, and need not wait for the spec and the names to be read at both ends. */
static unsigned parts_to_leave_out(const struct revision *base, const struct revision *last)
{
	unsigned mask = 0;

	for (enum revision_part part = 0;
	     (*last->parts[PART_DELEGATED] || *last->parts[PART_JOBS]) && part < PART_COUNT; part++)
		mask |= (unsigned)g_str_equal(base->parts[part], last->parts[part]) << part;
	return mask;
}

/* The body is the revisions' documents and then their parts, a line each. */
bool shipment_pack(struct revision_log *log, uint64_t after, uint64_t last, struct letter *letter, GError **error)
{
	g_autoptr(GString) base_text = g_string_new(NULL);
	g_autoptr(GString) documents = g_string_new(NULL);
	g_autoptr(GString) parts = g_string_new(NULL);
	json_auto_t *outcomes = json_array();
	uint64_t oldest = revision_log_oldest(log);
	uint64_t number = after ? after + 1 : oldest ? oldest : last;
	struct revision base;

	if (!read_base(log, after, &base, error))
		return false;
	struct revision before = base;

	for (; number <= last && json_array_size(outcomes) < SHIPMENT_REVISIONS && parts->len < SHIPMENT_BYTES;
	     number++) {
		enum revision_outcome outcome = REVISION_PENDING;
		g_autofree char *document = revision_log_document(log, number, &outcome);
		struct revision revision;

		if (!revision_decode(document ? document : "", &revision, error) ||
		    !append_new_parts(log, &before, &revision, parts, error))
			return false;
		g_string_append_c(g_string_append(documents, document), '\n');
		json_array_append_new(outcomes, json_integer(outcome));
		before = revision;
	}
	json_object_update_new(letter->head, json_pack("{s:I, s:s, s:i, s:O, s:b}", "after", (json_int_t)after, "base",
						       base.id, "base_outcome", (int)base.outcome, "outcomes", outcomes,
						       "final", number > last));
	if (!documents->len)
		return true;
	unsigned left_out = parts_to_leave_out(&base, &before);

	json_object_set_new(letter->head, "left_out", json_integer(left_out));
	if (!read_base_text(log, &base, left_out, base_text, error))
		return false;
	letter->body = zstd_compress(g_string_append(documents, parts->str)->str, base_text->str);
	return true;
}

/* What another manager has been sent, it may enforce. */
static enum revision_outcome outcome_of(const json_t *number)
{
	return (enum revision_outcome)CLAMP(json_integer_value(number), REVISION_APPLYING, REVISION_COMPLETE);
}

static bool write_revisions(struct revision_log *log, const struct letter *letter, const char *expected_head,
			    const char *base_text, GError **error)
{
	const json_t *outcomes = json_object_get(letter->head, "outcomes");
	g_auto(log_batch_t) batch = { .expected_head = expected_head,
				      .after = letter_number(letter, "after"),
				      .outcome_of_after = outcome_of(json_object_get(letter->head, "base_outcome")) };
	g_autofree char *text = zstd_expand(g_bytes_get_data(letter->body, NULL), g_bytes_get_size(letter->body),
					    base_text, LOG_LARGEST_TEXT);

	for (char *line = text, *end; line && (end = strchr(line, '\n')); line = end + 1) {
		const json_t *outcome = json_array_get(outcomes, batch.entries.count);

		*end = '\0';
		if (outcome)
			vec_push(&batch.entries, (struct log_entry){ line, outcome_of(outcome) });
		else
			vec_push(&batch.parts, line);
	}
	if (batch.entries.count < json_array_size(outcomes))
		return error_set(error, "the revisions have arrived damaged");
	return revision_log_write(log, &batch, error);
}

bool shipment_unpack(struct revision_log *log, const struct letter *letter, const char *expected_head, GError **error)
{
	g_autoptr(GString) base_text = g_string_new(NULL);
	enum revision_outcome base_outcome = outcome_of(json_object_get(letter->head, "base_outcome"));
	struct revision base;

	if (!read_base(log, letter_number(letter, "after"), &base, error))
		return false;
	if (!g_str_equal(base.id, json_text_of(letter->head, "base")))
		return error_set(error, "the revisions do not follow any in this log");
	if (json_array_size(json_object_get(letter->head, "outcomes")))
		return read_base_text(log, &base, letter_number(letter, "left_out"), base_text, error) &&
		       write_revisions(log, letter, expected_head, base_text->str, error);
	/* An outcome is only for people to read, and goes with the next shipment too. */
	if (base.number && base.outcome < base_outcome)
		revision_log_raise_outcome(log, &base, base_outcome, NULL);
	return true;
}

bool shipment_is_final(const struct letter *letter)
{
	return json_is_true(json_object_get(letter->head, "final"));
}
