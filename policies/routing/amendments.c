#include "policies/routing/amendments.h"

enum { AMENDMENT_SIZE = 12, COUNT_SIZE = 4 };

bool amendments_store(const struct routes *own, const struct routes *amended, GByteArray *blob)
{
	uint32_t count = 0;

	for (uint32_t row = 0; row < own->switch_count; row++)
		table_each_difference(lid, routes_table(own, row), routes_table(amended, row), own->stride) {
			blob_put(blob, own->guids[row], 8);
			blob_put(blob, lid, 2);
			blob_put(blob, routes_table(own, row)[lid], 1);
			blob_put(blob, routes_table(amended, row)[lid], 1);
			count++;
		}
	if (count)
		blob_put(blob, count, COUNT_SIZE);
	return count;
}

struct blob_reader amendments_split(struct blob_reader *reader)
{
	struct blob_reader end = *reader;

	blob_bytes(&end, end.left - MIN(end.left, COUNT_SIZE));
	uint64_t size = blob_get(&end, COUNT_SIZE) * AMENDMENT_SIZE;

	reader->failed |= end.failed || size + COUNT_SIZE > reader->left;
	if (reader->failed)
		return (struct blob_reader){ 0 };
	reader->left -= size + COUNT_SIZE;
	return (struct blob_reader){ .next = reader->next + reader->left, .left = size };
}

struct routes *amendments_undo(struct blob_reader amendments, const struct fabric *fabric,
			       const struct routes *installed)
{
	struct routes *shown = routes_share(installed);

	while (amendments.left) {
		uint32_t node = fabric_find_node(fabric, blob_get(&amendments, 8));
		uint32_t row = node == NONE ? NONE : shown->row[node];
		unsigned lid = (unsigned)blob_get(&amendments, 2);
		uint8_t own = (uint8_t)blob_get(&amendments, 1), amended = (uint8_t)blob_get(&amendments, 1);

		if (row != NONE && lid && lid <= shown->top && routes_table(installed, row)[lid] == amended)
			routes_set(shown, row, lid, own);
	}
	return shown;
}
