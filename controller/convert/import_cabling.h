/* Cabling sheets, as the `topology` of a fabric.yaml. */
#pragma once

#include "controller/convert/sheet.h"

/* Appends a whole file to `yaml`. Fails, and appends nothing, if `diags` has an error. */
bool import_cabling(const struct sheet_rows *rows, GString *yaml, struct diags *diags);
