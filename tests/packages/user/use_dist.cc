// Links MPI through weft::dist, as a job of one rank.

#include <weft/dist.h>
#include <weft/ops/create.h>

int main() { return weft::dist::all_reduce(weft::full({}, 3)).item<int>() == 3 ? 0 : 1; }
