// Matches files to a model's inputs, and makes up the rest.

#include <fmt/format.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>

#include "commands.h"

namespace weft::cli {
namespace {

using Sizes = std::map<std::string, std::int64_t>;

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

std::string names_in(const std::vector<OnnxPort>& ports) {
  std::string names;
  for (const OnnxPort& port : ports) names += (names.empty() ? "" : ", ") + port.name;
  return names;
}

TensorMap read_file(const std::string& path) {
  std::string ending = std::filesystem::path(path).extension().string();
  std::ranges::transform(ending, ending.begin(), [](unsigned char c) { return std::tolower(c); });
  if (ending == ".png" || ending == ".jpg" || ending == ".jpeg") return {{"", load_image(path)}};
  return load_tensors(path);
}

Tensor converted(const Tensor& x, const OnnxPort& port, const std::string& file) {
  if (x.dtype() == port.dtype || (is_floating(x.dtype()) && is_floating(port.dtype)))
    return cast(x, port.dtype);
  if (x.dtype() == DType::boolean && is_integer(port.dtype)) return cast(x, port.dtype);
  if (!is_integer(x.dtype()) || !is_integer(port.dtype))
    fail("{} holds {}, but the input \"{}\" is {}{}", file, to_string(x.type()), port.name,
         to_string(port.dtype),
         x.dtype() == DType::u8
             ? "; scale and lay out a picture as the model expects, and give that as a .npy file"
             : "");
  Tensor y = cast(x, port.dtype);
  if (!equal(cast(y, x.dtype()), x) || !equal(y < 0, x < 0))
    fail("{} holds numbers that do not fit the input \"{}\", which is {}", file, port.name,
         to_string(port.dtype));
  return y;
}

class Matcher {
 public:
  Matcher(const OnnxModel& model, const std::vector<std::string>& arguments)
      : inputs(model.inputs().size()), ports_(model.inputs()) {
    std::vector<std::string> unnamed;
    for (const std::string& argument : arguments) {
      if (!add_if_named(argument)) unnamed.push_back(argument);
    }
    for (const std::string& file : unnamed) add_unnamed(file);
  }

  /// Undefined where no file gives one.
  std::vector<Tensor> inputs;

 private:
  /// Names and paths may both hold an equals sign.
  bool add_if_named(const std::string& argument) {
    for (std::size_t i = 0; i < ports_.size(); ++i) {
      const std::string& name = ports_[i].name;
      if (!argument.starts_with(name + '=')) continue;
      const std::string file = argument.substr(name.size() + 1);
      const TensorMap held = read_file(file);
      if (held.size() != 1 && !held.contains(name))
        fail("{} holds {} tensors, and none is \"{}\"", file, held.size(), name);
      give(i, held.size() == 1 ? held.begin()->second : held.at(name), file);
      return true;
    }
    if (std::error_code ignored;
        argument.find('=') != std::string::npos && !std::filesystem::exists(argument, ignored))
      fail("there is no input \"{}\"; the inputs are {}", argument.substr(0, argument.find('=')),
           names_in(ports_));
    return false;
  }

  void add_unnamed(const std::string& file) {
    const TensorMap held = read_file(file);
    // A .npy file's name is only its path's, which says nothing of the input that it is for.
    const bool has_names = !file.ends_with(".npy");
    bool matched = false;
    for (std::size_t i = 0; i < ports_.size() && has_names; ++i) {
      if (!held.contains(ports_[i].name) || inputs[i].defined()) continue;
      give(i, held.at(ports_[i].name), file);
      matched = true;
    }
    if (matched) return;
    if (held.size() != 1)
      fail("{} holds {} tensors, and none is named as an input: {}", file, held.size(),
           names_in(ports_));
    const auto next = std::ranges::find(inputs, false, &Tensor::defined);
    if (next == inputs.end())
      fail("no input is left for {}; the inputs are {}", file, names_in(ports_));
    give(next - inputs.begin(), held.begin()->second, file);
  }

  void give(std::size_t i, const Tensor& x, const std::string& file) {
    if (inputs[i].defined()) fail("the input \"{}\" is given twice", ports_[i].name);
    inputs[i] = converted(x, ports_[i], file);
  }

  const std::vector<OnnxPort>& ports_;
};

/// A folder stands for the files in it, in the order of their names.
std::vector<std::string> with_folders_listed(const std::vector<std::string>& arguments) {
  namespace fs = std::filesystem;
  std::vector<std::string> all;
  for (const std::string& argument : arguments) {
    if (std::error_code ignored; !fs::is_directory(argument, ignored)) {
      all.push_back(argument);
      continue;
    }
    std::set<std::string> files;
    for (const fs::directory_entry& entry : fs::directory_iterator(argument)) {
      if (entry.is_regular_file() && !entry.path().filename().string().starts_with('.'))
        files.insert(entry.path().string());
    }
    if (files.empty()) fail("the folder {} has no files", argument);
    all.insert(all.end(), files.begin(), files.end());
  }
  return all;
}

std::size_t count_given_by(const std::string& argument, const std::vector<OnnxPort>& ports) {
  const auto is_named = [&](const OnnxPort& port) { return argument.starts_with(port.name + '='); };
  std::error_code ignored;
  if (ports.size() == 1 || std::ranges::any_of(ports, is_named) || argument.ends_with(".npy") ||
      !std::filesystem::exists(argument, ignored))
    return 1;
  const TensorMap held = read_file(argument);
  const auto is_held = [&](const OnnxPort& port) { return held.contains(port.name); };
  return std::max<std::size_t>(std::ranges::count_if(ports, is_held), 1);
}

/// Those that the files show, and then those that the options give.
Sizes named_sizes(const OnnxModel& model, const std::vector<Tensor>& given,
                  const std::vector<std::string>& dims) {
  Sizes sizes, from_files;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Shape declared = model.inputs()[i].shape.value_or(Shape());
    for (int axis = 0; axis < declared.rank(); ++axis) {
      if (!declared[axis].is_named()) continue;
      std::int64_t& size = sizes.try_emplace(to_string(declared[axis]), 1).first->second;
      if (given[i].defined() && axis < given[i].rank())
        size = from_files[to_string(declared[axis])] = given[i].size(axis);
    }
  }
  for (const std::string& dim : dims) {
    const std::size_t equals = std::min(dim.rfind('='), dim.size());
    const auto known = sizes.find(dim.substr(0, equals));
    if (known == sizes.end()) {
      std::string names;
      for (const auto& [name, size] : sizes) names += " \"" + name + '"';
      fail("--dim {}: the inputs have no such size; they name{}", dim,
           names.empty() ? " none" : names);
    }
    const auto [end, error] =
        std::from_chars(&dim[std::min(equals + 1, dim.size())], &dim[dim.size()], known->second);
    if (error != std::errc() || *end != '\0' || known->second < 0)
      fail("--dim {}: that is not NAME=N", dim);
    if (const auto shown = from_files.find(known->first);
        shown != from_files.end() && shown->second != known->second)
      fail("--dim {}: an input file has {} there", dim, shown->second);
  }
  return sizes;
}

/// Integers are mostly tokens, masks and lengths, and 1 is a fair value for each.
Tensor made_up(const OnnxPort& port, const Sizes& sizes) {
  if (!port.shape)
    fail("the model gives no shape for the input \"{}\", so it needs --input", port.name);
  std::vector<Dim> dims;
  for (const Dim& dim : *port.shape)
    dims.push_back(dim.is_named() ? sizes.at(to_string(dim)) : dim);
  return is_floating(port.dtype) ? uniform(dims, {.dtype = port.dtype}) : ones(dims, port.dtype);
}

}  // namespace

std::vector<Tensor> read_inputs(const OnnxModel& model, const InputOptions& options) {
  std::vector<Tensor> inputs = Matcher(model, options.files).inputs;
  std::vector<OnnxPort> missing;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) missing.push_back(model.inputs()[i]);
  }
  if (!missing.empty()) fail("these inputs need --input [NAME=]FILE: {}", names_in(missing));
  return inputs;
}

std::vector<InputOptions> input_sets(const OnnxModel& model, const InputOptions& options) {
  std::vector<InputOptions> sets;
  std::size_t wanted = 0;
  for (const std::string& argument : with_folders_listed(options.files)) {
    if (wanted == 0) {
      sets.emplace_back();
      wanted = model.inputs().size();
    }
    sets.back().files.push_back(argument);
    wanted -= std::min(wanted, count_given_by(argument, model.inputs()));
  }
  return sets;
}

std::vector<Tensor> read_or_make_inputs(const OnnxModel& model, const InputOptions& options) {
  std::vector<Tensor> inputs = Matcher(model, options.files).inputs;
  const Sizes sizes = named_sizes(model, inputs, options.dims);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) inputs[i] = made_up(model.inputs()[i], sizes);
  }
  return inputs;
}

}  // namespace weft::cli
