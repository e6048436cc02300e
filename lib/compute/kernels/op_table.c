#include "compute/kernels/kernels.h"

#define ENTRY(name) .name = KERNEL(name),
const struct ops KERNEL(ops) = {EACH_OPERATION(ENTRY)};
