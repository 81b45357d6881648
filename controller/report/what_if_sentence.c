#include "controller/report/what_if_sentence.h"

#include "controller/report/words.h"

const char *percent_text(struct arena *arena, double share)
{
	return arena_printf(arena, "%ld.%ld%%", share_permille(share) / 10, share_permille(share) % 10);
}

/* Fewer hosts share the links, so a figure that rises when hosts are lost must not read as a gain. */
const char *bandwidth_clause(struct arena *arena, const struct what_if *what_if, const struct reported_failure *failure)
{
	const char *before = percent_text(arena, what_if->bandwidth), *after = percent_text(arena, failure->bandwidth);
	const char *whose = failure->hosts.count ? "bandwidth among the rest" : "bandwidth";
	long change = share_permille(failure->bandwidth) - share_permille(what_if->bandwidth);

	if (change < 0)
		return arena_printf(arena, "%s falls from %s to %s", whose, before, after);
	if (!change)
		return arena_printf(arena, "%s stays at %s", whose, after);
	return arena_printf(arena, "%s is no lower, at %s against %s", whose, after, before);
}

static const char *are_cut_off(struct arena *arena, uint64_t count, const char *noun, const char *how_long)
{
	return arena_printf(arena, "%s %s cut off%s", counted(arena, count, noun), count == 1 ? "is" : "are", how_long);
}

const char *failure_sentence(struct arena *arena, const struct what_if *what_if, const struct reported_failure *failure)
{
	g_autoptr(GStrvBuilder) clauses = g_strv_builder_new();

	if (failure->unroutable)
		g_strv_builder_add(clauses, "the fabric can no longer be routed");
	if (failure->hosts.count)
		g_strv_builder_add(clauses, are_cut_off(arena, failure->hosts.count, "host port", " for good"));
	if (failure->loses_manager)
		g_strv_builder_add(clauses, "the manager is cut off");
	if (failure->pairs_waiting)
		g_strv_builder_add(clauses, are_cut_off(arena, failure->pairs_waiting,
							failure->hosts.count ? "other pair" : "pair",
							failure->unroutable ? "" : " until rerouted"));
	if (!failure->hosts.count && !failure->pairs_waiting)
		g_strv_builder_add(clauses, "no host is cut off");
	if (failure->engine)
		g_strv_builder_add(clauses, bandwidth_clause(arena, what_if, failure));
	g_auto(GStrv) all = g_strv_builder_end(clauses);
	g_autofree char *text = g_strjoinv("; ", all);

	return arena_printf(arena, "Without %s: %s.", failure->name, text);
}
