/* Keeps the channels in topological order, and searches only between the two ends of a turn that goes against it. */
#include "policies/routing/lanes/dependencies.h"

enum { FOR_GOOD = UINT16_MAX }; /* a count that has overflowed */

/* A vertex is link * lanes + lane. */
struct dependencies {
	const struct graph *graph;
	uint32_t lanes;
	uint32_t spread;    /* the lanes of the next link that a channel can turn into */
	size_t *first_turn; /* by link */
	size_t turn_count;
	uint16_t *uses;    /* by turn */
	uint64_t *refused; /* a set of turns */
	uint32_t *place;   /* by vertex */
	bool *found;       /* by vertex; all false between searches */
	/* What a search found, each as its place in the high half and the vertex in the low half. */
	uint64_t *moving;
	uint32_t *places;
	size_t moving_count;
	VEC(size_t) trial;
};

static void release(void *dependencies)
{
	vec_free(&((struct dependencies *)dependencies)->trial);
}

struct dependencies *dependencies_new(struct arena *arena, const struct graph *graph, unsigned lanes, bool separate)
{
	struct dependencies *self = arena_adopt(arena, arena_array(arena, struct dependencies, 1), release);
	uint32_t vertices = graph->link_count * lanes;

	self->graph = graph;
	self->lanes = lanes;
	self->spread = separate ? 1 : lanes;
	self->first_turn = arena_array(arena, size_t, graph->link_count + 1);
	for (uint32_t link = 0; link < graph->link_count; link++) {
		const struct vertex *far = &graph->switches[graph->links[link].to];

		self->first_turn[link] = self->turn_count;
		self->turn_count += (size_t)(far->end_link - far->first_link) * lanes * self->spread;
	}
	self->uses = arena_array(arena, uint16_t, self->turn_count + 1);
	self->refused = arena_array(arena, uint64_t, self->turn_count / 64 + 1);
	self->place = arena_array(arena, uint32_t, vertices + 1);
	self->found = arena_array(arena, bool, vertices + 1);
	self->moving = arena_array(arena, uint64_t, vertices + 1);
	self->places = arena_array(arena, uint32_t, vertices + 1);
	for (uint32_t vertex = 0; vertex < vertices; vertex++)
		self->place[vertex] = vertex;
	return self;
}

static inline size_t turn_of(const struct dependencies *self, struct channel from, struct channel to)
{
	const struct vertex *at = &self->graph->switches[self->graph->links[from.link].to];
	size_t way = from.lane * (at->end_link - at->first_link) + to.link - at->first_link;

	return self->first_turn[from.link] + way * self->spread + (self->spread > 1 ? to.lane : 0);
}

static inline uint32_t vertex_of(const struct dependencies *self, struct channel channel)
{
	return channel.link * self->lanes + channel.lane;
}

static void find(struct dependencies *self, uint32_t vertex)
{
	self->found[vertex] = true;
	self->moving[self->moving_count++] = (uint64_t)self->place[vertex] << 32 | vertex;
}

static inline void find_within(struct dependencies *self, uint32_t vertex, uint32_t low, uint32_t high)
{
	if (self->place[vertex] - low <= high - low && !self->found[vertex])
		find(self, vertex);
}

/* Finds all that `start` leads to, up to the place of `goal`. Stops once it has found that. */
static void explore_forwards(struct dependencies *self, uint32_t start, uint32_t goal)
{
	const struct graph *graph = self->graph;
	uint32_t low = self->place[start], high = self->place[goal], spread = self->spread;
	size_t head = self->moving_count;

	for (find(self, start); head < self->moving_count && !self->found[goal]; head++) {
		uint32_t vertex = (uint32_t)self->moving[head];
		struct channel here = { vertex / self->lanes, vertex % self->lanes };
		const struct vertex *at = &graph->switches[graph->links[here.link].to];
		struct channel first = { at->first_link, spread > 1 ? 0 : here.lane };
		const uint16_t *uses = &self->uses[turn_of(self, here, first)];
		uint32_t next = vertex_of(self, first), step = spread > 1 ? 1 : self->lanes;

		for (uint32_t left = (at->end_link - at->first_link) * spread; left; left--, next += step)
			if (*uses++)
				find_within(self, next, low, high);
	}
}

/* Finds all that leads to `start`, down to the place `low`. */
static void explore_backwards(struct dependencies *self, uint32_t start, uint32_t low)
{
	const struct graph *graph = self->graph;
	uint32_t high = self->place[start];
	size_t head = self->moving_count;

	for (find(self, start); head < self->moving_count; head++) {
		uint32_t vertex = (uint32_t)self->moving[head];
		struct channel here = { vertex / self->lanes, vertex % self->lanes };

		graph_each_link(link, graph, graph->links[here.link].from)
			for (uint32_t lane = 0; lane < self->spread; lane++) {
				struct channel other = { graph->links[link].back, self->spread > 1 ? lane : here.lane };

				if (self->uses[turn_of(self, other, here)])
					find_within(self, vertex_of(self, other), low, high);
			}
	}
}

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The first `later` of the vertices found go behind the rest; together they keep the places that they had. */
static void reorder(struct dependencies *self, size_t later)
{
	size_t count = self->moving_count;
	const uint64_t *moving = self->moving;

	qsort(self->moving, later, sizeof *moving, by_value);
	qsort(self->moving + later, count - later, sizeof *moving, by_value);
	for (size_t i = 0, a = 0, b = later; i < count; i++)
		self->places[i] =
			(uint32_t)(moving[b == count || (a < later && moving[a] < moving[b]) ? a++ : b++] >> 32);
	for (size_t i = 0; i < count; i++)
		self->place[(uint32_t)moving[(later + i) % count]] = self->places[i];
}

/* Puts `from` before `to` in the order, unless `to` leads to it. */
static bool make_room(struct dependencies *self, uint32_t from, uint32_t to)
{
	self->moving_count = 0;
	explore_forwards(self, to, from);
	bool possible = !self->found[from];
	size_t later = self->moving_count;

	for (size_t i = 0; i < later; i++)
		self->found[(uint32_t)self->moving[i]] = false;
	if (!possible)
		return false;
	explore_backwards(self, from, self->place[to]);
	for (size_t i = later; i < self->moving_count; i++)
		self->found[(uint32_t)self->moving[i]] = false;
	reorder(self, later);
	return true;
}

bool dependencies_take(struct dependencies *self, struct channel from, struct channel to)
{
	size_t turn = turn_of(self, from, to);
	uint32_t first = vertex_of(self, from), second = vertex_of(self, to);

	if (!self->uses[turn] && self->place[first] > self->place[second] &&
	    (self->refused[turn / 64] >> turn % 64 & 1 || !make_room(self, first, second))) {
		self->refused[turn / 64] |= UINT64_C(1) << turn % 64;
		return false;
	}
	if (self->uses[turn] < FOR_GOOD)
		self->uses[turn]++;
	vec_push(&self->trial, turn);
	return true;
}

bool dependencies_hold(struct dependencies *self, struct channel from, struct channel to)
{
	return self->uses[turn_of(self, from, to)] || dependencies_take(self, from, to);
}

static void drop_turn(struct dependencies *self, size_t turn)
{
	if (self->uses[turn] < FOR_GOOD)
		self->uses[turn]--;
}

void dependencies_drop(struct dependencies *self, struct channel from, struct channel to)
{
	drop_turn(self, turn_of(self, from, to));
}

uint32_t dependencies_place(const struct dependencies *self, struct channel channel)
{
	return self->place[vertex_of(self, channel)];
}

size_t dependencies_mark(const struct dependencies *self)
{
	return self->trial.count;
}

void dependencies_undo(struct dependencies *self, size_t mark)
{
	while (self->trial.count > mark)
		drop_turn(self, self->trial.items[--self->trial.count]);
}

void dependencies_keep(struct dependencies *self, size_t mark)
{
	self->trial.count = mark;
}

void dependencies_forgive(struct dependencies *self)
{
	memset(self->refused, 0, (self->turn_count / 64 + 1) * sizeof *self->refused);
}
