/* The fabric that a file describes, before any cable is bought. */
#pragma once

#include "schema/base/error.h"
#include "schema/fabric/fabric.h"
#include "schema/spec/spec.h"

/*
 * Cold devices with the declared names, GUIDs, cables and rates, less what an `absent` exception names. The local
 * port is on the first host that has a cable, else on the first such switch.
 */
struct fabric *declared_fabric(const struct spec *spec, GError **error);
