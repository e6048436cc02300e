/* The table of operations for one instruction set, such as ops_avx2. compute/cpu.c chooses among the
 * tables. */
#include "compute/kernels/kernels.h"

#define ENTRY(name) .name = KERNEL(name),
const struct ops KERNEL(ops) = {EACH_OPERATION(ENTRY)};
