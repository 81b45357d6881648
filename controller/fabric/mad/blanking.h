/* Taking the secrets out of a MAD, so that it can be shown. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Zeroes every management key, and the whole payload of a class whose keys are not known here. P_Keys and Q_Keys, which
 * are no secrets, stay. `length` is at least MAD_SIZE; an SA message is whole, and not yet in segments.
 */
void mad_blank_keys(uint8_t *mad, size_t length);
