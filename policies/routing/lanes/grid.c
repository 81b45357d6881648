/* Tries each outline that has room for the switches, and places them one by one, backtracking at a contradiction. */
#include "policies/routing/lanes/grid.h"

enum {
	STEPS_PER_SWITCH = 400,
	STEPS_AT_LEAST = 100000,
	MAX_VACANCIES = 8,         /* switches that may be missing at first sight, */
	SWITCHES_PER_VACANCY = 12, /* and no more than one in so many */
};

struct puzzle {
	struct arena *arena;
	const struct graph *graph;
	uint32_t *order; /* rows, each with as many neighbours before it as can be */
	uint32_t count, given;
	uint32_t cables, degree; /* neighbours: all pairs of them, and the most that a switch has */
	uint8_t *tried;          /* by index in the order: directions */
};

uint32_t layout_neighbour(const struct layout *layout, uint32_t position, unsigned dimension, bool up)
{
	unsigned last = layout->grid.size[dimension] - 1U;
	uint32_t step = layout->step[dimension];

	if (layout_coordinate(layout, position, dimension) != (up ? last : 0))
		return up ? position + step : position - step;
	if (!layout->grid.wraps[dimension])
		return NONE;
	return up ? position - last * step : position + last * step;
}

unsigned layout_first_difference(const struct layout *layout, uint32_t a, uint32_t b)
{
	unsigned dimension = 0;

	while (layout_coordinate(layout, a, dimension) == layout_coordinate(layout, b, dimension))
		dimension++;
	return dimension;
}

static struct layout *layout_new(struct arena *arena, const struct graph *graph, struct grid grid)
{
	struct layout *layout = arena_array(arena, struct layout, 1);

	layout->grid = grid;
	layout->cells = 1;
	for (unsigned i = 0; i < grid.dimensions; i++) {
		layout->step[i] = layout->cells;
		layout->cells *= grid.size[i];
	}
	layout->position = memset(arena_array(arena, uint32_t, graph->size), 0xff, graph->size * sizeof(uint32_t));
	layout->row = memset(arena_array(arena, uint32_t, layout->cells), 0xff, layout->cells * sizeof(uint32_t));
	return layout;
}

static bool try_place(struct layout *layout, const struct graph *graph, uint32_t row, uint32_t position)
{
	if (position >= layout->cells || layout->row[position] != NONE)
		return false;
	graph_each_link(link, graph, row) {
		uint32_t other = layout->position[graph->links[link].to];

		if (other == NONE)
			continue;
		unsigned dimension = layout_first_difference(layout, position, other);

		if (layout_neighbour(layout, position, dimension, true) != other &&
		    layout_neighbour(layout, position, dimension, false) != other)
			return false;
	}
	layout->position[row] = position;
	layout->row[position] = row;
	return true;
}

static uint32_t neighbour_count(const struct graph *graph, uint32_t row)
{
	uint32_t count = 0;

	graph_each_link(link, graph, row)
		count += !link_is_parallel(graph, link);
	return count;
}

/* Known switches come first, else the best connected one. Ties go to the switch that has waited longest. */
static struct puzzle puzzle_new(struct arena *arena, const struct graph *graph, const struct record *past)
{
	struct puzzle puzzle = { .arena = arena,
				 .graph = graph,
				 .order = arena_array(arena, uint32_t, graph->size),
				 .tried = arena_array(arena, uint8_t, graph->size + 1) };
	const uint64_t neighbour = UINT64_C(1) << 32, known = UINT64_C(1) << 48;
	g_autofree uint64_t *urge = g_new0(uint64_t, graph->size);
	g_autofree bool *listed = g_new0(bool, graph->size);

	for (uint32_t row = 0; row < graph->size; row++) {
		uint32_t degree = neighbour_count(graph, row);

		listed[row] = !graph_routes(graph, row);
		urge[row] = past && past->of[row] ? known : degree;
		puzzle.given += urge[row] == known;
		puzzle.cables += degree;
		puzzle.degree = MAX(puzzle.degree, degree);
	}
	puzzle.cables /= 2;
	for (;;) {
		uint32_t next = NONE;

		for (uint32_t row = 0; row < graph->size; row++)
			if (!listed[row] && (next == NONE || urge[row] > urge[next]))
				next = row;
		if (next == NONE)
			return puzzle;
		listed[puzzle.order[puzzle.count++] = next] = true;
		graph_each_link(link, graph, next) {
			uint64_t *far = &urge[graph->links[link].to];

			if (!link_is_parallel(graph, link))
				*far = *far < neighbour ? neighbour + graph->size - puzzle.count : *far + neighbour;
		}
	}
}

/* Takes the next direction from a placed neighbour that will do. */
static bool place_next(const struct puzzle *puzzle, struct layout *layout, uint32_t index)
{
	const struct graph *graph = puzzle->graph;
	uint32_t row = puzzle->order[index], beside = NONE;

	graph_each_link(link, graph, row)
		beside = MIN(beside, layout->position[graph->links[link].to]);
	while (beside != NONE && puzzle->tried[index] < 2 * layout->grid.dimensions) {
		unsigned direction = puzzle->tried[index]++;

		if (try_place(layout, graph, row, layout_neighbour(layout, beside, direction / 2, direction % 2 == 0)))
			return true;
	}
	return false;
}

/* The switches before `first` have their places. */
static bool solve(const struct puzzle *puzzle, struct layout *layout, uint32_t first)
{
	uint32_t index = first;

	puzzle->tried[index] = 0;
	for (uint32_t steps = STEPS_AT_LEAST + STEPS_PER_SWITCH * puzzle->count; index < puzzle->count; steps--) {
		if (place_next(puzzle, layout, index)) {
			puzzle->tried[++index] = 0;
			continue;
		}
		if (index == first || steps < puzzle->count)
			return false;
		uint32_t *position = &layout->position[puzzle->order[--index]];

		layout->row[*position] = NONE;
		*position = NONE;
	}
	return true;
}

const struct layout *layout_recall(struct arena *arena, const struct graph *graph, const struct record *past)
{
	if (!past || !past->grid.dimensions)
		return NULL;
	struct puzzle puzzle = puzzle_new(arena, graph, past);
	struct layout *layout = layout_new(arena, graph, past->grid);

	for (uint32_t i = 0; i < puzzle.given; i++)
		if (!try_place(layout, graph, puzzle.order[i], past->of[puzzle.order[i]]->position))
			return NULL;
	return puzzle.given && solve(&puzzle, layout, puzzle.given) ? layout : NULL;
}

/* A coordinate that no cable leads up from, or NONE: there a ring is open, and a mesh has its edge. */
static uint32_t find_edge(const struct layout *layout, const struct graph *graph, unsigned dimension)
{
	unsigned size = layout->grid.size[dimension];
	g_autofree bool *cabled = g_new0(bool, size);

	for (const struct link *link = graph->links; link < graph->links + graph->link_count; link++)
		if (layout_neighbour(layout, layout->position[link->from], dimension, true) ==
		    layout->position[link->to])
			cabled[layout_coordinate(layout, layout->position[link->from], dimension)] = true;
	for (unsigned coordinate = size; coordinate--;)
		if (!cabled[coordinate])
			return coordinate;
	return NONE;
}

/* Turns the rings that are open into lines. NULL if too few of the cables are there to call it a grid. */
static const struct layout *open_rings(const struct puzzle *puzzle, const struct layout *closed)
{
	const struct graph *graph = puzzle->graph;
	struct layout *layout = layout_new(puzzle->arena, graph, closed->grid);
	uint32_t edge[MAX_DIMENSIONS], cables = 0;

	for (unsigned i = 0; i < layout->grid.dimensions; i++) {
		edge[i] = find_edge(closed, graph, i);
		layout->grid.wraps[i] = edge[i] == NONE;
		cables += layout->cells - (layout->grid.wraps[i] ? 0 : layout->cells / layout->grid.size[i]);
	}
	for (uint32_t index = 0; index < puzzle->count; index++) {
		uint32_t row = puzzle->order[index], position = 0;

		for (unsigned i = 0; i < layout->grid.dimensions; i++) {
			unsigned size = layout->grid.size[i], shift = edge[i] == NONE ? 0 : size - 1 - edge[i];

			position +=
				(layout_coordinate(closed, closed->position[row], i) + shift) % size * layout->step[i];
		}
		layout->position[row] = position;
		layout->row[position] = row;
	}
	return 4 * puzzle->cables >= 3 * cables ? layout : NULL;
}

/* A dimension as it is seen from the first switch. */
struct axis {
	unsigned dimension;
	uint16_t size;
	bool wraps, reversed;
	uint32_t neighbour; /* the lower row of the two beside it */
};

static int by_precedence(const void *a, const void *b)
{
	const struct axis *x = a, *y = b;

	if (x->size != y->size)
		return COMPARE(y->size, x->size);
	return x->neighbour != y->neighbour ? COMPARE(x->neighbour, y->neighbour) : COMPARE(x->dimension, y->dimension);
}

static struct axis axis_at(const struct layout *layout, uint32_t position, unsigned dimension)
{
	uint32_t up = layout_neighbour(layout, position, dimension, true);
	uint32_t down = layout_neighbour(layout, position, dimension, false);

	up = up == NONE ? NONE : layout->row[up];
	down = down == NONE ? NONE : layout->row[down];
	return (struct axis){ dimension, layout->grid.size[dimension], layout->grid.wraps[dimension], down < up,
			      MIN(up, down) };
}

/*
 * Turns the grid so that it depends on the switch with the lowest GUID and those around it, and not on which cables
 * are there: a manager with no memory then finds the same coordinates, and so the same SLs.
 */
static const struct layout *orient(const struct puzzle *puzzle, const struct layout *found)
{
	const struct graph *graph = puzzle->graph;
	struct axis axes[MAX_DIMENSIONS];
	struct grid grid = found->grid;
	uint32_t first = 0;

	while (found->position[first] == NONE)
		first++;
	for (unsigned i = 0; i < grid.dimensions; i++)
		axes[i] = axis_at(found, found->position[first], i);
	qsort(axes, grid.dimensions, sizeof *axes, by_precedence);
	for (unsigned i = 0; i < grid.dimensions; i++) {
		grid.size[i] = axes[i].size;
		grid.wraps[i] = axes[i].wraps;
	}
	struct layout *layout = layout_new(puzzle->arena, graph, grid);

	for (uint32_t index = 0; index < puzzle->count; index++) {
		uint32_t row = puzzle->order[index], position = 0;

		for (const struct axis *axis = axes; axis < axes + grid.dimensions; axis++) {
			unsigned at = layout_coordinate(found, found->position[row], axis->dimension);
			unsigned origin = axis->wraps
						  ? layout_coordinate(found, found->position[first], axis->dimension)
					  : axis->reversed ? axis->size - 1U
							   : 0;

			position += (axis->size + (axis->reversed ? origin - at : at - origin)) % axis->size *
				    layout->step[axis - axes];
		}
		layout->position[row] = position;
		layout->row[position] = row;
	}
	return layout;
}

static const struct layout *try_grid(const struct puzzle *puzzle, struct grid grid)
{
	unsigned degree = 0;

	for (unsigned i = 0; i < grid.dimensions; i++) {
		grid.wraps[i] = grid.size[i] > 2;
		degree += 1U + grid.wraps[i];
	}
	if (puzzle->degree > degree)
		return NULL;
	struct layout *layout = layout_new(puzzle->arena, puzzle->graph, grid);

	try_place(layout, puzzle->graph, puzzle->order[0], 0);
	const struct layout *found = solve(puzzle, layout, 1) ? open_rings(puzzle, layout) : NULL;

	return found ? orient(puzzle, found) : NULL;
}

static uint32_t most_cells(const struct puzzle *puzzle)
{
	return MIN(puzzle->count + MIN(puzzle->count / SWITCHES_PER_VACANCY, MAX_VACANCIES), UINT16_MAX);
}

/* The longest dimension comes first. */
static const struct layout *try_sizes(const struct puzzle *puzzle, uint32_t cells)
{
	const struct layout *layout = NULL;

	for (uint32_t z = 1; !layout && z * z * z <= cells; z++)
		for (uint32_t y = z; !layout && z * y * y <= cells; y++)
			if (cells % (y * z) == 0)
				layout = try_grid(
					puzzle, (struct grid){
							.dimensions = (uint8_t)(1 + (y > 1) + (z > 1)),
							.size = { (uint16_t)(cells / y / z), (uint16_t)y, (uint16_t)z },
						});
	return layout;
}

const struct layout *layout_find_grid(struct arena *arena, const struct graph *graph)
{
	struct puzzle puzzle = puzzle_new(arena, graph, NULL);
	const struct layout *layout = NULL;

	for (uint32_t cells = puzzle.count; !layout && puzzle.count > 1 && cells <= most_cells(&puzzle); cells++)
		layout = try_sizes(&puzzle, cells);
	return layout;
}

const struct layout *layout_find_hypercube(struct arena *arena, const struct graph *graph)
{
	struct puzzle puzzle = puzzle_new(arena, graph, NULL);
	struct grid grid = { 0 };

	while (grid.dimensions < MAX_DIMENSIONS && 1U << grid.dimensions < puzzle.count)
		grid.size[grid.dimensions++] = 2;
	uint32_t cells = 1U << grid.dimensions;

	return grid.dimensions && cells >= puzzle.count && cells <= most_cells(&puzzle) ? try_grid(&puzzle, grid)
											: NULL;
}
