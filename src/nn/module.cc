#include <weft/module.h>

namespace weft::detail {

std::string child_path(const std::string& path, std::string_view names, std::size_t index) {
  const std::string prefix = path.empty() ? "" : path + '.';
  if (names.empty()) return prefix + std::to_string(index);
  for (; index > 0; --index) names.remove_prefix(names.find(',') + 1);
  names.remove_prefix(names.find_first_not_of(' '));
  return prefix + std::string(names.substr(0, names.find_first_of(", ")));
}

}  // namespace weft::detail
