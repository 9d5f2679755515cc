#pragma once

// Makes the ranks' variables the same: at the start, and through checkpoints.

#include <weft/detail/team.h>

namespace weft::dist {

using Variables = detail::Team::Variables;

// As in detail::Team.
void admit(const Variables& variables);
void save(const Variables& variables, detail::FunctionRef<void(Variables)> write);
void load(const Variables& variables, detail::FunctionRef<void(Variables)> read);

}  // namespace weft::dist
