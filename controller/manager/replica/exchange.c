#include "controller/manager/replica/exchange.h"

#include "controller/manager/replica/replica.h"
#include "controller/manager/replica/shipment.h"
#include "schema/base/json.h"
#include "schema/state/revision_parts.h"

/* Replaces the letter with its answer. */
static bool ask(const struct callee *callee, struct letter *letter, GError **error)
{
	g_autoptr(GBytes) request = letter_encode(letter);
	g_autoptr(GBytes) answer = call_make(callee, request, error);

	letter_clear(letter);
	if (!answer)
		return false;
	*letter = letter_decode(answer);
	return !*json_text_of(letter->head, "error") ||
	       error_set(error, "says: %s", json_text_of(letter->head, "error"));
}

static bool ask_has(const struct callee *callee, struct revision_log *log, uint64_t number, bool *has, GError **error)
{
	struct revision ours;

	if (!revision_log_get(log, number, &ours, error))
		return false;
	g_auto(letter_t) letter = { .head = json_pack("{s:s, s:I, s:s}", "ask", "has", "number", (json_int_t)number,
						      "id", ours.id) };

	if (!ask(callee, &letter, error))
		return false;
	*has = json_is_true(json_object_get(letter.head, "has"));
	return true;
}

/* Among the numbers that both have. Two logs that share a revision share all before it. */
static bool find_fork(const struct callee *callee, struct revision_log *log, uint64_t low, uint64_t high,
		      uint64_t *fork, GError **error)
{
	*fork = 0;
	/* Mostly one log is just behind the other. */
	for (uint64_t middle = high; low && low <= high; middle = low + (high - low) / 2) {
		bool has = false;

		if (!ask_has(callee, log, middle, &has, error))
			return false;
		*fork = has ? middle : *fork;
		low = has ? middle + 1 : low;
		high = has ? high : middle - 1;
	}
	return true;
}

static bool compare_tails(const struct callee *callee, struct revision_log *log, struct comparison *comparison,
			  GError **error)
{
	const struct log_tail ours = replica_read_tail(log, comparison->fork, comparison->theirs.id);
	g_auto(letter_t) letter = { .head = json_pack("{s:s, s:I, s:s}", "ask", "tail", "after",
						      (json_int_t)comparison->fork, "id", ours.head.id) };

	if (!ask(callee, &letter, error))
		return false;
	if (!g_str_equal(json_text_of(letter.head, "id"), comparison->theirs.id))
		return error_set(error, "has changed its log meanwhile");
	const struct log_tail theirs = { comparison->theirs, (unsigned)letter_number(&letter, "changes"),
					 json_is_true(json_object_get(letter.head, "overrules")) };

	comparison->choice = divergence_choose(&ours, &theirs);
	return true;
}

bool exchange_compare(const struct callee *callee, struct revision_log *log, struct comparison *comparison,
		      GError **error)
{
	const struct revision ours = revision_log_head(log);
	g_auto(letter_t) letter = { .head = json_pack("{s:s, s:s}", "ask", "head", "id", ours.id) };
	struct revision *theirs = &comparison->theirs;

	*comparison = (struct comparison){ .choice = KEEP_OURS };
	if (!ask(callee, &letter, error))
		return false;
	if (json_is_true(json_object_get(letter.head, "same")))
		*theirs = ours;
	else if (*json_text_of(letter.head, "head") &&
		 !revision_decode(json_text_of(letter.head, "head"), theirs, error))
		return false;
	theirs->outcome = (enum revision_outcome)MIN(letter_number(&letter, "outcome"), REVISION_COMPLETE);
	if (!theirs->number || revision_log_has(log, theirs->number, theirs->id)) {
		comparison->fork = theirs->number;
		return true;
	}
	if (!find_fork(callee, log, MAX(revision_log_oldest(log), letter_number(&letter, "oldest")),
		       MIN(ours.number, theirs->number), &comparison->fork, error))
		return false;
	comparison->choice = KEEP_THEIRS;
	return comparison->fork == ours.number || compare_tails(callee, log, comparison, error);
}

bool exchange_read_quarantine(const struct callee *callee, quarantine_list *ports, GError **error)
{
	g_auto(letter_t) letter = { .head = json_pack("{s:s}", "ask", "quarantine") };

	if (!ask(callee, &letter, error))
		return false;
	*ports = part_read_quarantine(json_text_of(letter.head, "part"));
	return true;
}

bool exchange_send(const struct callee *callee, struct revision_log *log, const struct comparison *comparison,
		   uint64_t last, bool vouches, bool *is_final, GError **error)
{
	g_auto(letter_t) letter = { .head = json_pack("{s:s, s:s, s:b}", "ask", "take", "expected",
						      comparison->theirs.id, "vouches", vouches) };

	if (!shipment_pack(log, comparison->fork, last, &letter, error))
		return false;
	*is_final = shipment_is_final(&letter);
	return ask(callee, &letter, error);
}

bool exchange_fetch(const struct callee *callee, struct revision_log *log, const struct comparison *comparison,
		    bool *is_final, GError **error)
{
	g_auto(letter_t) letter = { .head = json_pack("{s:s, s:I}", "ask", "give", "after",
						      (json_int_t)comparison->fork) };

	if (!ask(callee, &letter, error))
		return false;
	*is_final = shipment_is_final(&letter);
	if (shipment_unpack(log, &letter, revision_log_head(log).id, error))
		return true;
	g_prefix_error(error, "has revisions that cannot be kept here: ");
	return false;
}
