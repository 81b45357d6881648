#include "policies/divergence.h"

unsigned divergence_changes_from_nothing(const struct log_tail *whole)
{
	const struct revision *head = &whole->head;

	return (g_str_equal(head->commit.files, head->parts[PART_SPEC]) ? CHANGES_SPEC_BY_COMMIT : CHANGES_SPEC) |
	       (*head->parts[PART_DRAINS] ? CHANGES_DRAINS : 0) |
	       (*head->parts[PART_QUARANTINE] ? CHANGES_QUARANTINE : 0) |
	       (*head->parts[PART_DELEGATED] ? CHANGES_DELEGATED : whole->changes & CHANGES_DELEGATED) |
	       (head->revert_at_ms ? CHANGES_TIMER : 0);
}

static bool part_differs(const struct revision *a, const struct revision *b, enum revision_part part)
{
	return !g_str_equal(a->parts[part], b->parts[part]);
}

/* The changes that would be lost if `kept` replaced `given_up`. Jobs only tune routes, so they are not worth a halt. */
static unsigned find_losses(const struct revision *given_up, const struct revision *kept)
{
	bool spec_differs = !g_str_equal(given_up->digest, kept->digest);
	/* A branch only moves forward, so whoever has got as far along it has dealt with the earlier commits. */
	bool has_commit =
		kept->commit.depth > given_up->commit.depth || g_str_equal(kept->commit.id, given_up->commit.id);

	return (spec_differs ? CHANGES_SPEC : 0) | (spec_differs && !has_commit ? CHANGES_SPEC_BY_COMMIT : 0) |
	       (part_differs(given_up, kept, PART_DRAINS) ? CHANGES_DRAINS : 0) |
	       (part_differs(given_up, kept, PART_QUARANTINE) ? CHANGES_QUARANTINE : 0) |
	       (part_differs(given_up, kept, PART_NAMES) ? CHANGES_NAMES : 0) |
	       (part_differs(given_up, kept, PART_DELEGATED) ? CHANGES_DELEGATED : 0) |
	       (given_up->revert_at_ms != kept->revert_at_ms ? CHANGES_TIMER : 0);
}

static bool may_give_way(const struct log_tail *tail, const struct log_tail *other)
{
	return !(tail->changes & find_losses(&tail->head, &other->head));
}

enum log_choice divergence_choose(const struct log_tail *ours, const struct log_tail *theirs)
{
	bool we_may = may_give_way(ours, theirs);
	bool they_may = may_give_way(theirs, ours);

	if (ours->overrules != theirs->overrules)
		return ours->overrules ? KEEP_OURS : KEEP_THEIRS;
	if (we_may && they_may)
		return theirs->head.number > ours->head.number ? KEEP_THEIRS : KEEP_OURS;
	return we_may ? KEEP_THEIRS : they_may ? KEEP_OURS : ASK_OPERATOR;
}
