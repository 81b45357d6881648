#include "policies/guardrails/judge.h"

#include "policies/cabling/summary.h"

void breaches_clear(struct breaches *breaches)
{
	vec_free(&breaches->list);
	arena_free(g_steal_pointer(&breaches->arena));
}

void port_list_add(void *list, uint32_t port, const struct selector *selector G_GNUC_UNUSED)
{
	vec_push((struct port_list *)list, port);
}

static int by_index(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void port_list_sort(struct port_list *list)
{
	size_t distinct = 0;

	vec_sort(list, by_index);
	vec_each(port, list)
		if (!distinct || list->items[distinct - 1] != *port)
			list->items[distinct++] = *port;
	list->count = distinct;
}

static int by_number(const void *left, const void *right)
{
	const struct filed_port *a = left;
	const struct filed_port *b = right;

	return a->number != b->number ? COMPARE(a->number, b->number) : COMPARE(a->port, b->port);
}

void filed_ports_sort(struct filed_ports *filed)
{
	vec_sort(filed, by_number);
}

void filed_ports_take(const struct filed_ports *filed, size_t *next, uint32_t number, struct port_list *ports)
{
	for (ports->count = 0; *next < filed->count && filed->items[*next].number == number; ++*next)
		vec_push(ports, filed->items[*next].port);
}

const char *judge_names(struct arena *arena, const struct judge *judge, const struct port_list *ports)
{
	const char **names = arena_array(arena, const char *, ports->count);

	for (size_t i = 0; i < ports->count; i++)
		names[i] = port_name(arena, judge->scope, ports->items[i]);
	return names_summary(arena, names, ports->count);
}

void judge_add_breach(const struct judge *judge, uint16_t pkey, const struct port_list sides[2])
{
	struct breaches *breaches = judge->breaches;
	struct breach breach = { .pkey = pkey };

	if (!breaches)
		return;
	if (!breaches->arena)
		breaches->arena = arena_new();
	for (unsigned s = 0; s < 2; s++) {
		breach.sides[s].count = sides[s].count;
		if (sides[s].count)
			breach.sides[s].items =
				arena_copy(breaches->arena, sides[s].items, sides[s].count * sizeof *sides[s].items);
	}
	vec_push(&breaches->list, breach);
}

void judge_report(const struct judge *judge, const char *subject, struct position at, const char *message)
{
	findings_add(
		judge->findings,
		(struct finding){ .kind = FINDING_GUARDRAIL, .severity = SEVERITY_ERROR, .subject = subject, .at = at },
		"%s", message);
}

struct judge judge_new(struct arena *arena, const struct scope *scope, const struct key_sets *sets,
		       const uint32_t *set_of, struct breaches *breaches, struct findings *findings)
{
	struct judge judge = { .scope = scope,
			       .sets = sets,
			       .set_of = set_of,
			       .breaches = breaches,
			       .findings = findings,
			       .partitions = arena_array(arena, const struct spec_partition *, PKEY_BASE + 1),
			       .holders = arena_array(arena, struct key_holders, PKEY_BASE + 1) };

	vec_each(partition, &scope->spec->partitions)
		judge.partitions[partition->pkey] = partition;
	return judge;
}
