// Runs the case table on the reference device, and saves inputs and results for crosscheck.py.

#include <fmt/core.h>
#include <weft/device.h>
#include <weft/error.h>

#include "trials.h"

using namespace weft;
using namespace weft::test;

namespace bench {
namespace {

/// One file for each family. A case that throws is reported, and the others go on.
Json export_cases(const std::string& folder, const std::vector<std::string>& filters) {
  set_default_device("reference");
  Json files = Json::object(), errors = Json::array();
  for (const std::string& family : case_families()) {
    TensorMap tensors;
    Json trials = Json::array();
    for (const Case& line : cases_in(family)) {
      if (!is_chosen(line.name, filters)) continue;
      try {
        for (const Trial& trial : draw_trials(line)) {
          trials.push_back(export_trial(trial, run(trial), std::to_string(trials.size()), tensors));
        }
      } catch (const Error& error) {
        errors.push_back(fmt::format("{}: weft throws \"{}\"", line.name, error.what()));
      }
    }
    if (trials.empty()) continue;
    const std::string path = fmt::format("{}/{}.safetensors", folder, family);
    save_tensors(path, tensors);
    files[path] = std::move(trials);
  }
  return {{"files", files}, {"errors", errors}};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  std::string folder;
  std::vector<std::string> filters;
  const auto add_options = [&](CLI::App& app) {
    app.add_option("--into", folder, "For the tensors")->required()->check(CLI::ExistingDirectory);
    bench::add_filters(app, filters);
  };
  return bench::run(argc, argv, "Saves the reference device's results for the case table.",
                    add_options, [&](double) { return bench::export_cases(folder, filters); });
}
