/*
 * Keeps the channels in topological order. A turn that goes against it starts a search from each of its ends, between
 * their places. If the two meet, it would close a cycle; else what one of them found moves past the other end.
 */
#include "policies/routing/lanes/dependencies.h"

enum { FOR_GOOD = UINT16_MAX }; /* a count that has overflowed */

/* Places are sparse, so that some can move while the rest stay. A double holds any of them. */
static const int64_t PLACES = INT64_C(1) << 52, LONGEST_MOVE = INT64_C(1) << 46;

/* In channels visited. On rations, one search may use a share of what is left, and never less than the minimum. */
enum { RATION = 1000000, SHARES = 4096, LEAST_SHARE = 16 };

enum direction { AHEAD, BEHIND, DIRECTIONS };

/* The channels that one can turn into have consecutive numbers; those that turn into it are its mirror's, mirrored. */
struct channel_node {
	int64_t place;
	uint32_t first_next, first_turn;
	uint32_t mirror;  /* the same lane of the opposite link */
	uint8_t found_by; /* 1 + a direction; 0 between searches */
};

struct turn {
	uint32_t from, to;
};

struct placed {
	int64_t place;
	uint32_t node;
};

/* One of the two searches. Looking behind, places count as negative. */
struct front {
	struct placed *found;
	uint32_t count, visited;
	int64_t goal;  /* the place of the turn's other end */
	int64_t limit; /* the nearest place beyond it that something found leads to */
};

struct dependencies {
	uint32_t node_count, link_step, lane_step;
	struct channel_node *nodes;
	uint16_t *uses; /* by turn */
	uint32_t words; /* in a set of one node's turns */
	uint64_t *in_use[DIRECTIONS], *refused;
	struct front fronts[DIRECTIONS];
	bool trusting, rationed, frozen;
	uint64_t work;
	VEC(struct turn) trial;
};

static void release(void *dependencies)
{
	vec_free(&((struct dependencies *)dependencies)->trial);
}

static inline uint32_t node_of(const struct dependencies *self, struct channel channel)
{
	return channel.link * self->link_step + channel.lane * self->lane_step;
}

/* Leaves room on both sides. */
static int64_t place_of_rank(const struct dependencies *self, uint32_t rank)
{
	return PLACES / 4 + PLACES / 2 / self->node_count * rank;
}

struct dependencies *dependencies_new(struct arena *arena, const struct graph *graph, unsigned lanes, bool separate)
{
	struct dependencies *self = arena_adopt(arena, arena_array(arena, struct dependencies, 1), release);
	uint32_t turns = 0;

	self->node_count = graph->link_count * lanes;
	self->link_step = separate ? 1 : lanes;
	self->lane_step = separate ? graph->link_count : 1;
	self->nodes = arena_array(arena, struct channel_node, self->node_count + 1);
	for (uint32_t lane = 0; lane < lanes; lane++)
		for (uint32_t link = 0; link < graph->link_count; link++) {
			const struct vertex *far = &graph->switches[graph->links[link].to];
			uint32_t node = node_of(self, (struct channel){ link, lane });
			uint32_t width = (far->end_link - far->first_link) * self->link_step;

			self->nodes[node] = (struct channel_node){
				.place = place_of_rank(self, node),
				.first_next = node_of(self, (struct channel){ far->first_link, separate ? lane : 0 }),
				.first_turn = turns,
				.mirror = node_of(self, (struct channel){ graph->links[link].back, lane }),
			};
			turns += width;
			self->words = MAX(self->words, (width + 63) / 64);
		}
	self->uses = arena_array(arena, uint16_t, turns + 1);
	self->refused = arena_array(arena, uint64_t, (size_t)self->node_count * self->words + 1);
	for (enum direction direction = AHEAD; direction < DIRECTIONS; direction++) {
		self->in_use[direction] = arena_array(arena, uint64_t, (size_t)self->node_count * self->words + 1);
		self->fronts[direction].found = arena_array(arena, struct placed, self->node_count + 1);
	}
	return self;
}

static inline uint16_t *uses_of(const struct dependencies *self, struct turn turn)
{
	return &self->uses[self->nodes[turn.from].first_turn + turn.to - self->nodes[turn.from].first_next];
}

static inline size_t bit_of(const struct dependencies *self, struct turn turn)
{
	return (size_t)turn.from * self->words * 64 + turn.to - self->nodes[turn.from].first_next;
}

static inline void flip(uint64_t *set, size_t bit)
{
	set[bit / 64] ^= UINT64_C(1) << bit % 64;
}

/* For a turn that comes into use, or goes out of it. */
static void flip_turn(struct dependencies *self, struct turn turn)
{
	flip(self->in_use[AHEAD], bit_of(self, turn));
	flip(self->in_use[BEHIND],
	     bit_of(self, (struct turn){ self->nodes[turn.to].mirror, self->nodes[turn.from].mirror }));
}

static inline int64_t facing(enum direction direction, int64_t place)
{
	return direction == AHEAD ? place : -place;
}

static inline void find(struct dependencies *self, enum direction direction, uint32_t node)
{
	struct front *front = &self->fronts[direction];

	self->nodes[node].found_by = (uint8_t)(1 + direction);
	front->found[front->count++] = (struct placed){ facing(direction, self->nodes[node].place), node };
}

/* Follows the turns of the next channel that a search has found. False if it meets the other search. */
static inline bool visit(struct dependencies *self, enum direction direction)
{
	struct front *front = &self->fronts[direction];
	const struct channel_node *nodes = self->nodes;
	uint32_t here = front->found[front->visited++].node;

	if (direction == BEHIND)
		here = nodes[here].mirror;
	for (uint32_t word = 0; word < self->words; word++)
		for (uint64_t set = self->in_use[direction][(size_t)here * self->words + word]; set; set &= set - 1) {
			uint32_t next = nodes[here].first_next + 64 * word + (uint32_t)__builtin_ctzll(set);

			if (direction == BEHIND)
				next = nodes[next].mirror;
			int64_t place = facing(direction, nodes[next].place);

			if (place > front->goal)
				front->limit = MIN(front->limit, place);
			else if (!nodes[next].found_by)
				find(self, direction, next);
			else if (nodes[next].found_by != 1 + direction)
				return false;
		}
	return true;
}

static int by_place(const void *left, const void *right)
{
	const struct placed *a = left, *b = right;

	return a->place != b->place ? COMPARE(a->place, b->place) : COMPARE(a->node, b->node);
}

/* Spaces all places evenly, in the order given. */
static void place_all(struct dependencies *self, const struct placed *order)
{
	for (uint32_t rank = 0; rank < self->node_count; rank++)
		self->nodes[order[rank].node].place = place_of_rank(self, rank);
}

static void space_out(struct dependencies *self)
{
	struct placed *all = self->fronts[AHEAD].found;

	for (uint32_t node = 0; node < self->node_count; node++)
		all[node] = (struct placed){ self->nodes[node].place, node };
	qsort(all, self->node_count, sizeof *all, by_place);
	place_all(self, all);
}

/* Moves all that a finished search has found past its goal. False if there are too few places there. */
static bool move_past(struct dependencies *self, enum direction direction)
{
	struct front *front = &self->fronts[direction];
	int64_t step = (front->limit - front->goal) / (front->count + 1);

	if (step <= 0)
		return false;
	qsort(front->found, front->count, sizeof *front->found, by_place);
	for (uint32_t i = 0; i < front->count; i++)
		self->nodes[front->found[i].node].place = facing(direction, front->goal + step * (i + 1));
	return true;
}

static void start_search(struct dependencies *self, enum direction direction, uint32_t start, uint32_t goal)
{
	struct front *front = &self->fronts[direction];

	front->count = front->visited = 0;
	front->goal = facing(direction, self->nodes[goal].place);
	front->limit = MIN(front->goal + LONGEST_MOVE, direction == AHEAD ? PLACES : 0);
	find(self, direction, start);
}

/* Returns the search that finished; DIRECTIONS if they met, or have used up their share. */
static enum direction search_both_ways(struct dependencies *self, struct turn turn)
{
	const struct front *ahead = &self->fronts[AHEAD], *behind = &self->fronts[BEHIND];
	uint64_t share = self->rationed ? LEAST_SHARE + (RATION - MIN(self->work, RATION)) / SHARES : UINT64_MAX;
	bool open = true;

	start_search(self, AHEAD, turn.to, turn.from);
	start_search(self, BEHIND, turn.from, turn.to);
	while (open && ahead->visited < ahead->count && behind->visited < behind->count)
		open = MIN(ahead->count, behind->count) <= share &&
		       (ahead->count <= behind->count ? visit(self, AHEAD) : visit(self, BEHIND));
	self->work += ahead->visited + behind->visited;
	for (const struct front *front = self->fronts; front < self->fronts + DIRECTIONS; front++)
		for (uint32_t i = 0; i < front->count; i++)
			self->nodes[front->found[i].node].found_by = 0;
	return !open ? DIRECTIONS : ahead->visited == ahead->count ? AHEAD : BEHIND;
}

/* Puts the two ends of a turn in order, or refuses it. */
static bool make_room(struct dependencies *self, struct turn turn)
{
	size_t bit = bit_of(self, turn);

	while (self->nodes[turn.from].place >= self->nodes[turn.to].place) {
		if (self->refused[bit / 64] >> bit % 64 & 1)
			return false;
		enum direction finished = search_both_ways(self, turn);

		if (finished == DIRECTIONS)
			flip(self->refused, bit);
		else if (!move_past(self, finished))
			space_out(self);
	}
	return true;
}

bool dependencies_take(struct dependencies *self, struct channel from, struct channel to)
{
	struct turn turn = { node_of(self, from), node_of(self, to) };
	uint16_t *uses = uses_of(self, turn);

	if (!*uses) {
		if (self->frozen || (!self->trusting && !make_room(self, turn)))
			return false;
		flip_turn(self, turn);
	}
	if (*uses < FOR_GOOD)
		++*uses;
	vec_push(&self->trial, turn);
	return true;
}

bool dependencies_hold(struct dependencies *self, struct channel from, struct channel to)
{
	return *uses_of(self, (struct turn){ node_of(self, from), node_of(self, to) }) ||
	       dependencies_take(self, from, to);
}

static void drop_turn(struct dependencies *self, struct turn turn)
{
	uint16_t *uses = uses_of(self, turn);

	if (*uses < FOR_GOOD && !--*uses)
		flip_turn(self, turn);
}

void dependencies_drop(struct dependencies *self, struct channel from, struct channel to)
{
	drop_turn(self, (struct turn){ node_of(self, from), node_of(self, to) });
}

double dependencies_place(const struct dependencies *self, struct channel channel)
{
	return (double)self->nodes[node_of(self, channel)].place;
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
	memset(self->refused, 0, (size_t)self->node_count * self->words * sizeof *self->refused);
}

void dependencies_ration(struct dependencies *self)
{
	self->rationed = true;
	self->work = 0;
}

void dependencies_freeze(struct dependencies *self, bool frozen)
{
	self->frozen = frozen;
}

void dependencies_trust(struct dependencies *self)
{
	self->trusting = true;
}

bool dependencies_settle(struct dependencies *self)
{
	g_autofree uint32_t *waiting = g_new0(uint32_t, self->node_count + 1);
	struct placed *order = self->fronts[AHEAD].found;
	uint32_t count = 0;

	self->trusting = false;
	for (uint32_t node = 0; node < self->node_count; node++) {
		const uint64_t *behind = &self->in_use[BEHIND][(size_t)self->nodes[node].mirror * self->words];

		for (uint32_t word = 0; word < self->words; word++)
			waiting[node] += (uint32_t)__builtin_popcountll(behind[word]);
		if (!waiting[node])
			order[count++].node = node;
	}
	for (uint32_t i = 0; i < count; i++) {
		uint32_t here = order[i].node, first = self->nodes[here].first_next;
		const uint64_t *ahead = &self->in_use[AHEAD][(size_t)here * self->words];

		for (uint32_t word = 0; word < self->words; word++)
			for (uint64_t set = ahead[word]; set; set &= set - 1) {
				uint32_t next = first + 64 * word + (uint32_t)__builtin_ctzll(set);

				if (!--waiting[next])
					order[count++].node = next;
			}
	}
	if (count == self->node_count)
		place_all(self, order);
	return count == self->node_count;
}
