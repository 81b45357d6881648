#include "tests/unit/verify/replay.h"

#include "tests/unit/verify/oracle.h"

struct player {
	struct rig *rig;
	struct transition transition;
	struct routes state; /* with the intended lanes */
	struct opinion before, after;
	GHashTable *paused; /* the pairs that have been cut off */
	bool may_loop;      /* the installed routes had a loop, and the phase that ends it is not over */
};

static void assert_safe(const struct player *player, const struct routes *first, const struct routes *second)
{
	g_auto(opinion_t) opinion = oracle_judge(player->rig, first, second);
	GHashTableIter pairs;
	void *pair;

	assert_true(!opinion.forwarding_loop || (player->before.forwarding_loop && player->may_loop));
	assert_true(!opinion.credit_loop || player->may_loop);
	g_hash_table_iter_init(&pairs, player->before.delivered);
	while (g_hash_table_iter_next(&pairs, &pair, NULL))
		if (g_hash_table_contains(player->after.delivered, pair) &&
		    !g_hash_table_contains(opinion.delivered, pair))
			g_hash_table_add(player->paused, pair);
	assert_true(g_hash_table_size(player->paused) <= player->transition.paused_pairs);
}

static void write_block(struct routes *routes, const struct lft_write *write)
{
	memcpy(routes_edit(routes, write->row) + write->block * LFT_BLOCK_SIZE, write->entries, LFT_BLOCK_SIZE);
}

static struct routes copy_of(struct rig *rig, const struct routes *routes)
{
	struct routes copy = *routes;

	copy.tables = rig_copy_routes(rig, routes)->tables;
	return copy;
}

static void play_phase(struct player *player, const struct lft_write *writes, size_t count, GRand *rand)
{
	struct routes start = copy_of(player->rig, &player->state), shuffled = copy_of(player->rig, &start);

	for (size_t i = 0; i < count; i++) {
		assert_true(!i || writes[i - 1].block < writes[i].block ||
			    (writes[i - 1].block == writes[i].block && writes[i - 1].row < writes[i].row));
		write_block(&player->state, &writes[i]);
		assert_safe(player, &player->state, &player->state);
		if (g_rand_boolean(rand))
			write_block(&shuffled, &writes[i]);
	}
	/* A prefix of some other order; then every order at once, with packets in flight. */
	assert_safe(player, &shuffled, &shuffled);
	assert_safe(player, &start, &player->state);
}

/* What is reachable once every permitted link is up. */
static struct opinion judge_end(struct rig *rig, const struct routes *intended)
{
	g_autoptr(fabric_t) fabric = fabric_copy(rig->fabric);
	struct rig end = *rig;

	end.fabric = fabric;
	rig_activate(&end);
	return oracle_judge(&end, intended, intended);
}

struct transition replay(struct rig *rig, const struct routes *intended, GRand *rand)
{
	g_autoptr(routes_t) installed = routes_installed(rig->fabric, intended->top);
	struct tables from = { .lids = rig->lids, .routes = installed }, to = { .lids = rig->lids, .routes = intended };
	struct proof *proof = proof_make(&rig->scope, &to, rig->proof);
	/* There are two ways to a transition, and both get their share of the tests. */
	struct player player = { .rig = rig,
				 .transition = transition_plan(rig->arena, &rig->scope, &from, &to,
							       g_rand_int_range(rand, 0, 4) ? proof : NULL),
				 .state = copy_of(rig, installed) };
	size_t done = 0;

	if (proof) {
		assert_true(rig_verify(rig, intended, TABLES_INTENDED));
		proof_free(rig->proof);
		rig->proof = proof;
	}
	const struct lft_write *writes = player.transition.writes;

	player.state.lanes = intended->lanes;
	player.before = oracle_judge(rig, &player.state, &player.state);
	player.after = judge_end(rig, intended);
	player.paused = g_hash_table_new(NULL, NULL);
	assert_true(!player.transition.paused_pairs || player.transition.disruption);
	for (unsigned phase = 0; phase < player.transition.phases; phase++) {
		size_t count = 0;

		while (done + count < player.transition.count && writes[done + count].phase == phase)
			count++;
		assert_true(count);
		player.may_loop = player.before.credit_loop && player.transition.disruption &&
				  phase < player.transition.links_phase;
		for (size_t i = 0; phase == player.transition.links_phase && i < player.transition.link_count; i++)
			rig_set_link(rig, player.transition.links[i], PORT_ACTIVE);
		play_phase(&player, writes + done, count, rand);
		done += count;
	}
	assert_int_equal(done, player.transition.count);
	for (uint32_t row = 0; row < intended->switch_count; row++)
		assert_memory_equal(routes_table(&player.state, row), routes_table(intended, row), intended->stride);
	g_hash_table_unref(player.paused);
	opinion_clear(&player.before);
	opinion_clear(&player.after);
	rig_install(rig, intended);
	return player.transition;
}
