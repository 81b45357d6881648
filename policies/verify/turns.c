#include "policies/verify/turns.h"

enum { MAX_NAMED_PORTS = 24 };

struct turns *turns_new(const struct network *network, unsigned lanes)
{
	struct turns *turns = g_new(struct turns, 1);

	*turns = (struct turns){
		.network = network, .lanes = lanes, .vertices = network->channels * lanes, .fan = network->width * lanes
	};
	turns->words = (turns->fan + 63) / 64;
	turns->bits = g_new0(uint64_t, (size_t)turns->vertices * turns->words + 1);
	return turns;
}

void turns_free(struct turns *turns)
{
	if (turns)
		g_free(turns->bits);
	g_free(turns);
}

void turns_clear(struct turns *turns)
{
	memset(turns->bits, 0, (size_t)turns->vertices * turns->words * sizeof *turns->bits);
}

void turns_copy(struct turns *turns, const struct turns *from)
{
	memcpy(turns->bits, from->bits, (size_t)turns->vertices * turns->words * sizeof *turns->bits);
}

void turns_merge(struct turns *turns, const struct turns *more)
{
	for (size_t word = 0; word < (size_t)turns->vertices * turns->words; word++)
		turns->bits[word] |= more->bits[word];
}

/* A depth-first search that keeps its marks as one set for each switch, to pass over finished turns by the word. */
struct search {
	const struct turns *turns;
	uint64_t *finished, *open;
	VEC(uint32_t) stack;
};

static size_t mark_of(const struct turns *turns, uint32_t vertex)
{
	return (size_t)(vertex / turns->fan) * turns->words * 64 + vertex % turns->fan;
}

static uint32_t unfinished_successor(const struct search *search, uint32_t vertex)
{
	const struct turns *turns = search->turns;
	uint32_t row = turns->network->next[vertex / turns->lanes];

	for (uint32_t word = 0; row != NO_ROW && word < turns->words; word++) {
		uint64_t left = turns_from(turns, vertex)[word] & ~search->finished[row * turns->words + word];

		if (left)
			return row * turns->fan + word * 64 + (uint32_t)__builtin_ctzll(left);
	}
	return NONE;
}

/* A vertex on a cycle that can be reached from `root`, or NONE. */
static uint32_t descend(struct search *search, uint32_t root)
{
	vec_push(&search->stack, root);
	bitset_add(search->open, root);
	while (search->stack.count) {
		uint32_t vertex = *vec_last(&search->stack), next = unfinished_successor(search, vertex);

		if (next == NONE) {
			bitset_add(search->finished, mark_of(search->turns, vertex));
			search->stack.count--;
		} else if (bitset_has(search->open, next)) {
			return next;
		} else {
			bitset_add(search->open, next);
			vec_push(&search->stack, next);
		}
	}
	return NONE;
}

/* The shortest cycle through a vertex that lies on one. */
static void shortest_cycle(const struct turns *turns, uint32_t start, struct cycle *cycle)
{
	g_autofree uint32_t *before = g_new(uint32_t, turns->vertices), *queue = g_new(uint32_t, turns->vertices + 1);
	uint32_t tail = 0, length = 1;

	memset(before, 0xff, turns->vertices * sizeof *before);
	queue[tail++] = start;
	for (uint32_t head = 0; head < tail && before[start] == NONE; head++)
		bitset_each(turn, turns_from(turns, queue[head]), turns->fan) {
			uint32_t next = turns_target(turns, queue[head], turn);

			if (before[next] == NONE)
				before[queue[tail++] = next] = queue[head];
		}
	for (uint32_t vertex = before[start]; vertex != start; vertex = before[vertex])
		length++;
	vec_reserve(&cycle->vertices, length);
	cycle->vertices.count = length;
	for (uint32_t vertex = before[start]; length; vertex = before[vertex])
		cycle->vertices.items[--length] = vertex;
}

bool turns_find_cycle(const struct turns *turns, struct cycle *cycle)
{
	g_autofree uint64_t *finished = g_new0(uint64_t, (size_t)turns->network->rows * turns->words + 1);
	g_autofree uint64_t *open = g_new0(uint64_t, bitset_words(turns->vertices));
	struct search search = { .turns = turns, .finished = finished, .open = open };
	uint32_t found = NONE;

	for (uint32_t vertex = 0; vertex < turns->vertices && found == NONE; vertex++)
		if (!bitset_has(open, vertex))
			found = descend(&search, vertex);
	vec_free(&search.stack);
	if (found != NONE && cycle)
		shortest_cycle(turns, found, cycle);
	return found != NONE;
}

const char *cycle_text(struct arena *arena, const struct network *network, unsigned lanes, const struct cycle *cycle)
{
	g_autoptr(GString) text = g_string_new(NULL);
	size_t count = cycle->vertices.count, named = MIN(count, MAX_NAMED_PORTS);

	for (size_t i = 0; i <= named; i++) {
		uint32_t vertex = cycle->vertices.items[i % named];

		if (i == named && named < count)
			g_string_append_printf(text, " -> (%zu more)", count - named);
		g_string_append_printf(text, "%s%s", i ? " -> " : "",
				       port_name(arena, network->scope, network_port(network, vertex / lanes)));
		if (lanes > 1)
			g_string_append_printf(text, " lane %u", vertex % lanes);
	}
	return arena_strdup(arena, text->str);
}
