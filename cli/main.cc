#include <fmt/core.h>
#include <weft/device.h>

#include <CLI/CLI.hpp>

#include "commands.h"

namespace weft::cli {
namespace {

const std::map<std::string, Precision> kPrecisions{
    {"f32", Precision::f32}, {"bf16", Precision::bf16}, {"f16", Precision::f16}};

void add_device_options(CLI::App& command) {
  command
      .add_option_function<std::string>("--device", set_default_device,
                                        "One that \"weft devices\" lists; by default cpu")
      ->type_name("NAME");
  command
      .add_option_function<std::string>(
          "--precision", [](const std::string& name) { set_precision(kPrecisions.at(name)); },
          "To which matmul and convolution may round their operands; by default f32")
      ->check(CLI::IsMember(kPrecisions));
  command.add_option_function<int>("--threads", set_num_threads, "CPU threads; by default all")
      ->type_name("N");
}

void add_model(CLI::App& command, std::string& model, InputOptions& inputs) {
  command.add_option("MODEL", model, "An ONNX file")->required();
  command
      .add_option(
          "--input,-i", inputs.files,
          "A .npy, .npz, safetensors, .pb, PNG or JPEG file, for the named input or else the next")
      ->type_name("[NAME=]FILE");
}

void add_dims(CLI::App& command, InputOptions& inputs) {
  command
      .add_option("--dim", inputs.dims,
                  "A named size of the inputs that no file gives; by default 1")
      ->type_name("NAME=N")
      ->allow_extra_args(false);
}

void add_run(CLI::App& app, RunOptions& options) {
  CLI::App& command = *app.add_subcommand("run", "Run a model, and summarize or save its outputs");
  add_model(command, options.model, options.inputs);
  command
      .add_option("--output,-o", options.output,
                  "A .npz or safetensors file, or for one output .npy or .pb")
      ->type_name("FILE");
  add_device_options(command);
  command.callback([&] { run(options); });
}

void add_bench(CLI::App& app, BenchOptions& options) {
  CLI::App& command =
      *app.add_subcommand("bench", "Time a model, on made-up inputs unless files give them");
  add_model(command, options.model, options.inputs);
  add_dims(command, options.inputs);
  command.add_option("--seconds", options.seconds, "How long to keep calling it")
      ->capture_default_str()
      ->check(CLI::Range(0.0, 86400.0));
  command.add_flag("--profile", options.profile, "Also give the time in each kernel");
  command.add_flag("--json", options.json, "Print one line of JSON");
  add_device_options(command);
  command.callback([&] { bench(options); });
}

void add_verify(CLI::App& app, VerifyOptions& options, bool& passed) {
  CLI::App& command = *app.add_subcommand("verify", "Check models against their test data");
  command
      .add_option("DIR", options.folders,
                  "A folder with model.onnx and test_data_set_N, or a folder of those")
      ->required();
  command.add_option("--rtol", options.rtol, "Relative tolerance")
      ->capture_default_str()
      ->check(CLI::Range(0.0, 1e9));
  command.add_option("--atol", options.atol, "Absolute tolerance")
      ->capture_default_str()
      ->check(CLI::Range(0.0, 1e9));
  add_device_options(command);
  command.callback([&] { passed = verify(options); });
}

void add_inspect(CLI::App& app, InspectOptions& options) {
  CLI::App& command =
      *app.add_subcommand("inspect", "Show a model's inputs, outputs, operators and graph");
  add_model(command, options.model, options.inputs);
  add_dims(command, options.inputs);
  command.add_flag("--optimized", options.optimized, "Show the graph after weft's rewrites");
  command.add_option("--format", options.format)
      ->capture_default_str()
      ->check(CLI::IsMember({"text", "json", "dot"}));
  command.callback([&] { inspect(options); });
}

void add_quantize(CLI::App& app, QuantizeCommandOptions& options) {
  CLI::App& command = *app.add_subcommand(
      "quantize", "Make an int8 model from calibration inputs, and report the error that it adds");
  add_model(command, options.model, options.inputs);
  command.get_option("--input")->required()->description(
      "Files as for run, with any number of samples in each, or folders of them");
  command.add_option("--output,-o", options.output, "The new .onnx file")
      ->type_name("FILE")
      ->required();
  command
      .add_option("--exclude", options.settings.exclude,
                  "A node or an operator that stays f32; * stands for any text")
      ->type_name("NAME")
      ->allow_extra_args(false);
  command.add_flag_callback(
      "--least-error", [&] { options.settings.min_max = false; },
      "Clip rare large values, where that lessens a range's squared error");
  add_device_options(command);
  command.callback([&] { quantize(options); });
}

void list_devices() {
  for (const auto& [name, features] : devices()) fmt::print("{:<10} {}\n", name, features);
}

int parse_and_run(int argc, const char* const* argv) {
  CLI::App app("Runs, times, checks, shows and quantizes ONNX models.", "weft");
  RunOptions run_options;
  BenchOptions bench_options;
  VerifyOptions verify_options;
  InspectOptions inspect_options;
  QuantizeCommandOptions quantize_options;
  bool passed = true;
  add_run(app, run_options);
  add_bench(app, bench_options);
  add_verify(app, verify_options, passed);
  add_inspect(app, inspect_options);
  add_quantize(app, quantize_options);
  app.add_subcommand("devices", "List the devices and their features")->callback(list_devices);
  app.require_subcommand(0, 1);
  CLI11_PARSE(app, argc, argv);
  if (app.get_subcommands().empty()) throw Error("name a subcommand\n" + app.help());
  return passed && std::fflush(stdout) == 0 ? 0 : 1;
}

}  // namespace

int run_command(int argc, const char* const* argv) try {
  return parse_and_run(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft: %s\n", error.what());
  return 1;
}

}  // namespace weft::cli
