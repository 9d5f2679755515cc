#pragma once

#include <string>
#include <vector>

#include "support/cases.h"

namespace weft::test {

/// Collects cases, and multiplies one line into the variations that kernels tend to get wrong.
class CaseTable {
 public:
  void add(const Case& line);
  /// Also adds it in f32 with its inputs read through each kind of view.
  void add_with_views(const Case& line);
  /// For inputs of any one shape: sweeps lengths, views and non-finite values.
  void add_elementwise(const std::string& name, const std::vector<Input>& inputs,
                       const Function& function, const std::vector<DType>& dtypes);

  const std::vector<Case>& cases() const { return cases_; }

 private:
  std::vector<Case> cases_;
};

}  // namespace weft::test
