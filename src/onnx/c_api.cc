#include <weft/c_api.h>
#include <weft/device.h>
#include <weft/onnx.h>
#include <weft/ops/create.h>

#include <deque>

#include "core/borrowed.h"
#include "core/error.h"
#include "core/util.h"
#include "io/tensor_proto.h"

namespace weft {
namespace {

/// Holds the sizes that C structs point to.
class Shapes {
 public:
  const std::int64_t* keep(const Shape& shape) {
    const auto size = [](const Dim& dim) { return dim.is_named() ? -1 : dim.value(); };
    return kept_.emplace_back(map_each(shape.dims(), size)).data();
  }

 private:
  std::deque<std::vector<std::int64_t>> kept_;
};

weft_dtype code_of(DType dtype) { return static_cast<weft_dtype>(io::onnx_code_of(dtype)); }

class Model : public weft_model {
 public:
  explicit Model(OnnxModel loaded) : weft_model{}, model_(std::move(loaded)) {
    for (const OnnxPort& port : model_.inputs()) add(port);
    for (const OnnxPort& port : model_.outputs()) add(port);
    input_count = model_.inputs().size();
    output_count = model_.outputs().size();
    inputs = ports_.data();
    outputs = inputs + input_count;
  }

  const OnnxModel& model() const { return model_; }

 private:
  void add(const OnnxPort& port) {
    ports_.push_back({port.name.c_str(), code_of(port.dtype), port.shape ? port.shape->rank() : -1,
                      port.shape ? shapes_.keep(*port.shape) : nullptr});
  }

  OnnxModel model_;
  Shapes shapes_;
  std::vector<weft_port> ports_;
};

class Results : public weft_results {
 public:
  explicit Results(std::vector<Tensor> values) : weft_results{}, values_(std::move(values)) {
    for (const Tensor& value : values_) {
      const std::span<const std::byte> bytes = value.bytes();
      views_.push_back({code_of(value.dtype()), value.rank(), shapes_.keep(value.shape()),
                        bytes.data(), bytes.size()});
    }
    count = views_.size();
    tensors = views_.data();
  }

 private:
  std::vector<Tensor> values_;
  Shapes shapes_;
  std::vector<weft_tensor> views_;
};

template <class T>
T* not_null(T* pointer, const char* name) {
  if (pointer == nullptr) throw Error(fmt::format("{} is NULL", name));
  return pointer;
}

/// C may give NULL for an empty array.
template <class T>
std::span<const T> array_at(const T* first, std::size_t count, const char* name) {
  return {count == 0 ? first : not_null(first, name), count};
}

std::span<const std::byte> bytes_at(const void* data, std::size_t count) {
  return array_at(static_cast<const std::byte*>(data), count, "data");
}

/// None where only a copy can serve. That makes each bool 0 or 1, and says if the size is wrong.
std::optional<MemoryView> view_of(std::span<const std::byte> bytes, DType dtype,
                                  std::span<const std::int64_t> sizes) {
  if (bytes.empty() || dtype == DType::boolean || sizes.size() > MemoryView::kMaxRank ||
      reinterpret_cast<std::uintptr_t>(bytes.data()) % size_of(dtype) != 0)
    return std::nullopt;
  const MemoryView view(static_cast<const void*>(bytes.data()), dtype, sizes);
  const auto count = static_cast<std::uint64_t>(layout_of(view).numel());
  return count * size_of(dtype) == bytes.size() ? std::optional(view) : std::nullopt;
}

OnnxModel::Input input_from(const weft_tensor& input, std::size_t index) try {
  const std::optional<DType> dtype = io::dtype_from_onnx(input.dtype);
  if (!dtype) throw Error(fmt::format("{} is not a weft_dtype", input.dtype));
  if (input.rank < 0) throw Error(fmt::format("the rank is {}", input.rank));
  const std::span<const std::int64_t> sizes = array_at(input.shape, input.rank, "shape");
  const std::span bytes = bytes_at(input.data, input.bytes);
  if (const std::optional<MemoryView> view = view_of(bytes, *dtype, sizes)) return *view;
  return from_bytes(bytes, std::vector<Dim>(sizes.begin(), sizes.end()), *dtype);
} catch (const Error& error) {
  fail(fmt::format("input {}", index), "{}", error.what());
}

/// A message that is too long is cut between two characters.
weft_status report(weft_status status, std::string_view message, weft_error* error) {
  if (error == nullptr) return status;
  std::size_t length = std::min(message.size(), sizeof error->message - 1);
  while (length > 0 && length < message.size() && (message[length] & 0xC0) == 0x80) --length;
  error->message[message.copy(error->message, length)] = '\0';
  return status;
}

weft_status guarded(weft_error* error, detail::FunctionRef<void()> work) noexcept {
  try {
    work();
    return WEFT_OK;
  } catch (const OnnxUnsupported& caught) {
    return report(WEFT_UNSUPPORTED, caught.what(), error);
  } catch (const std::bad_alloc&) {
    return report(WEFT_ERROR, "out of memory", error);
  } catch (const std::exception& caught) {
    return report(WEFT_ERROR, caught.what(), error);
  } catch (...) {
    return report(WEFT_ERROR, "an unknown exception was thrown", error);
  }
}

}  // namespace
}  // namespace weft

using namespace weft;

weft_status weft_load_model(const char* path, const weft_model** model, weft_error* error) {
  return guarded(error, [&] {
    *not_null(model, "model") = nullptr;
    *model = new Model(load_onnx(not_null(path, "path")));
  });
}

weft_status weft_load_model_from_memory(const void* data, size_t bytes, const weft_model** model,
                                        weft_error* error) {
  return guarded(error, [&] {
    *not_null(model, "model") = nullptr;
    *model = new Model(load_onnx(bytes_at(data, bytes)));
  });
}

weft_status weft_run_model(const weft_model* model, const weft_tensor* inputs, size_t input_count,
                           const weft_results** results, weft_error* error) {
  return guarded(error, [&] {
    *not_null(results, "results") = nullptr;
    const OnnxModel& loaded = static_cast<const Model*>(not_null(model, "model"))->model();
    std::vector<OnnxModel::Input> given;
    for (const weft_tensor& input : array_at(inputs, input_count, "inputs"))
      given.push_back(input_from(input, given.size()));
    *results = new Results(loaded.run_borrowing(given));
  });
}

void weft_free_model(const weft_model* model) { delete static_cast<const Model*>(model); }
void weft_free_results(const weft_results* results) { delete static_cast<const Results*>(results); }

weft_status weft_set_num_threads(int32_t count, weft_error* error) {
  return guarded(error, [&] { set_num_threads(count); });
}

weft_status weft_set_default_device(const char* name, weft_error* error) {
  return guarded(error, [&] { set_default_device(not_null(name, "name")); });
}
