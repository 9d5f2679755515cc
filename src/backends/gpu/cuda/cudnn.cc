// Convolutions by cuDNN's graph API.

#include <cudnn.h>

#include <algorithm>
#include <mutex>

#include "backends/gpu/cuda/launch.h"
#include "backends/gpu/cuda/libraries.h"
#include "core/error.h"

namespace weft::gpu::cuda {
namespace {

constexpr std::int64_t kMostWorkspace = 1 << 30;
constexpr std::int64_t kAlignment = 16;

struct Dnn {
  os::SharedLibrary library{"cuda", fmt::format("libcudnn.so.{}", CUDNN_MAJOR)};
  WEFT_ENTRY(cudnnBackendCreateDescriptor)
  WEFT_ENTRY(cudnnBackendDestroyDescriptor)
  WEFT_ENTRY(cudnnBackendExecute)
  WEFT_ENTRY(cudnnBackendFinalize)
  WEFT_ENTRY(cudnnBackendGetAttribute)
  WEFT_ENTRY(cudnnBackendSetAttribute)
  WEFT_ENTRY(cudnnCreate)
  WEFT_ENTRY(cudnnGetErrorString)
  WEFT_ENTRY(cudnnSetStream)
};

const Dnn& dnn() {
  static const Dnn& opened = *new Dnn;
  return opened;
}

void call(const Context& context, const auto& entry, auto... arguments) {
  const cudnnStatus_t status = entry(arguments...);
  if (status != CUDNN_STATUS_SUCCESS)
    fail(context.name(), "{} failed with {}", entry.name(), dnn().cudnnGetErrorString(status));
}

using Descriptor = cudnnBackendDescriptor_t;

/// A setting of a descriptor. It only points at its values.
struct Attribute {
  template <class T>
  Attribute(cudnnBackendAttributeName_t its_name, cudnnBackendAttributeType_t its_type,
            const T& value)
      : name(its_name), type(its_type), count(1), values(&value) {}
  template <class T>
  Attribute(cudnnBackendAttributeName_t its_name, cudnnBackendAttributeType_t its_type,
            const std::vector<T>& list)
      : name(its_name), type(its_type), count(std::ssize(list)), values(list.data()) {}

  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t type;
  std::int64_t count;
  const void* values;
};

constexpr auto kDescriptor = CUDNN_TYPE_BACKEND_DESCRIPTOR;

/// Owns descriptors that refer to each other.
class Descriptors {
 public:
  explicit Descriptors(const Context& context) : context_(context) {}
  Descriptors(const Descriptors&) = delete;
  Descriptors& operator=(const Descriptors&) = delete;
  ~Descriptors() { clear(); }

  void clear() {
    for (; !all_.empty(); all_.pop_back()) dnn().cudnnBackendDestroyDescriptor(all_.back());
  }

  /// One for `get` to fill in.
  Descriptor blank(cudnnBackendDescriptorType_t type) {
    Descriptor descriptor = nullptr;
    call(context_, dnn().cudnnBackendCreateDescriptor, type, &descriptor);
    return all_.emplace_back(descriptor);
  }

  Descriptor make(cudnnBackendDescriptorType_t type, std::initializer_list<Attribute> attributes) {
    Descriptor descriptor = blank(type);
    for (const Attribute& it : attributes)
      call(context_, dnn().cudnnBackendSetAttribute, descriptor, it.name, it.type, it.count,
           it.values);
    call(context_, dnn().cudnnBackendFinalize, descriptor);
    return descriptor;
  }

  /// Reads up to `room` values, and returns how many there are.
  std::int64_t get(Descriptor from, cudnnBackendAttributeName_t name,
                   cudnnBackendAttributeType_t type, std::int64_t room, void* values) const {
    std::int64_t count = 0;
    call(context_, dnn().cudnnBackendGetAttribute, from, name, type, room, &count, values);
    return count;
  }

 private:
  const Context& context_;
  std::vector<Descriptor> all_;
};

/// How tensors are known to cuDNN. Those from kProduct on never reach memory.
enum Id : std::uint8_t { kFirst = 1, kSecond, kOutput, kBias, kProduct, kBiased };

/// A convolution as cuDNN takes it: over two or three axes, with all tensors dense in one order.
struct Problem {
  ir::Conv::Role role;
  DType dtype;
  ir::Window window;
  Extents x, w, y;
  bool channels_last;
  bool adds_bias, applies_relu, allows_tf32;
};

/// Whether y has every window that fits in the padded images, as cuDNN assumes.
bool has_all_windows(const Problem& problem) {
  const ir::Window& window = problem.window;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t room = problem.x[axis + 2] + (2 * window.padding[axis]) - window.reach(axis);
    if (window.padding[axis] < 0 || room < 0) return false;
    if (problem.y[axis + 2] != (room / window.stride[axis]) + 1) return false;
  }
  return true;
}

void add_unit_height(Problem& problem) {
  for (Extents* shape : {&problem.x, &problem.w, &problem.y}) shape->insert(shape->begin() + 2, 1);
  ir::Window& window = problem.window;
  for (Extents* steps : {&window.size, &window.stride, &window.dilation})
    steps->insert(steps->begin(), 1);
  window.padding.insert(window.padding.begin(), 0);
}

bool is_dense_in(const plan::Kernel& kernel, const AxisOrder& order) {
  return kernel.inputs[0].layout.is_dense_in(order) && kernel.inputs[1].layout.is_dense_in(order) &&
         kernel.outputs[0].layout.is_dense_in(order);
}

std::optional<Problem> problem_of(const LibraryProduct& product) {
  const plan::Kernel& kernel = product.kernel;
  const auto& conv = std::get<ir::Conv>(kernel.op);
  const int rank = conv.window.rank() + 2;
  if (rank < 3 || rank > 5) return std::nullopt;
  if (conv.role != ir::Conv::forward && (product.adds_bias || product.applies_relu))
    return std::nullopt;
  const bool channels_last = is_dense_in(kernel, channels_last_order(rank));
  if (!channels_last && !is_dense_in(kernel, row_major_order(rank))) return std::nullopt;

  Problem problem{.role = conv.role,
                  .dtype = kernel.outputs[0].dtype,
                  .window = conv.window,
                  .x = kernel.inputs[0].shape(),
                  .w = kernel.inputs[1].shape(),
                  .y = kernel.outputs[0].shape(),
                  .channels_last = channels_last,
                  .adds_bias = product.adds_bias,
                  .applies_relu = product.applies_relu,
                  .allows_tf32 = product.allows_tf32};
  if (conv.role == ir::Conv::input_grad) std::swap(problem.x, problem.y);
  if (conv.role == ir::Conv::weight_grad) std::swap(problem.w, problem.y);
  if (!has_all_windows(problem)) return std::nullopt;
  if (rank == 3) add_unit_height(problem);
  return problem;
}

cudnnDataType_t data_type(DType dtype) {
  if (dtype == DType::f16) return CUDNN_DATA_HALF;
  if (dtype == DType::bf16) return CUDNN_DATA_BFLOAT16;
  return dtype == DType::f32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

/// What each role calls the parts of its operation.
struct RoleNames {
  cudnnBackendDescriptorType_t operation;
  cudnnBackendAttributeName_t convolution, alpha, beta, first, second, output;
};

RoleNames names_for(ir::Conv::Role role) {
  if (role == ir::Conv::forward)
    return {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y};
  if (role == ir::Conv::input_grad)
    return {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX};
  return {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW};
}

/// Writes a problem as cuDNN's operations. The number of groups follows from the shapes.
class Operations {
 public:
  Operations(Descriptors& descriptors, const Problem& problem)
      : descriptors_(descriptors),
        problem_(problem),
        compute_type_(problem.dtype == DType::f64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT) {
    Descriptor value = convolve(problem.adds_bias || problem.applies_relu ? kProduct : kOutput);
    if (problem.adds_bias) value = add_bias(value, problem.applies_relu ? kBiased : kOutput);
    if (problem.applies_relu) apply_relu(value);
  }

  const std::vector<Descriptor>& list() const { return list_; }

 private:
  /// cuDNN tells the order from the strides, so even axes of size 1 need theirs.
  Extents strides_of(const Extents& shape) const {
    const int rank = static_cast<int>(shape.size());
    AxisOrder order = problem_.channels_last ? channels_last_order(rank) : row_major_order(rank);
    Extents strides(rank);
    for (std::int64_t stride = 1; !order.empty(); order.pop_back()) {
      strides[order.back()] = stride;
      stride *= shape[order.back()];
    }
    return strides;
  }

  Descriptor tensor(Id id, const Extents& shape) {
    const bool is_virtual = id >= kProduct;
    const cudnnDataType_t type = is_virtual ? compute_type_ : data_type(problem_.dtype);
    return descriptors_.make(CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                             {{CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, std::int64_t{id}},
                              {CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type},
                              {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, shape},
                              {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, strides_of(shape)},
                              {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, kAlignment},
                              {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual}});
  }

  Descriptor convolution() {
    const ir::Window& window = problem_.window;
    return descriptors_.make(
        CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
        {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, compute_type_},
         {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION},
         {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, std::int64_t{window.rank()}},
         {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, window.padding},
         {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, window.padding},
         {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, window.dilation},
         {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, window.stride}});
  }

  template <class Scale>
  Descriptor convolve(Id id, cudnnBackendAttributeType_t scale_type) {
    const bool to_x = problem_.role == ir::Conv::input_grad;
    const bool to_w = problem_.role == ir::Conv::weight_grad;
    const RoleNames names = names_for(problem_.role);
    Descriptor result = tensor(id, to_x ? problem_.x : to_w ? problem_.w : problem_.y);
    list_.push_back(descriptors_.make(
        names.operation,
        {{names.convolution, kDescriptor, convolution()},
         {names.first, kDescriptor, tensor(kFirst, to_x ? problem_.y : problem_.x)},
         {names.second, kDescriptor, tensor(kSecond, to_w ? problem_.y : problem_.w)},
         {names.output, kDescriptor, result},
         {names.alpha, scale_type, Scale{1}},
         {names.beta, scale_type, Scale{0}}}));
    return result;
  }

  Descriptor convolve(Id id) {
    return problem_.dtype == DType::f64 ? convolve<double>(id, CUDNN_TYPE_DOUBLE)
                                        : convolve<float>(id, CUDNN_TYPE_FLOAT);
  }

  Descriptor pointwise(cudnnPointwiseMode_t mode) {
    return descriptors_.make(
        CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
        {{CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode},
         {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, compute_type_},
         {CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION, CUDNN_PROPAGATE_NAN}});
  }

  Descriptor add_bias(Descriptor value, Id id) {
    Extents shape(problem_.y.size(), 1);
    shape[1] = problem_.y[1];
    Descriptor result = tensor(id, problem_.y);
    list_.push_back(descriptors_.make(
        CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
        {{CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, kDescriptor,
          pointwise(CUDNN_POINTWISE_ADD)},
         {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, kDescriptor, value},
         {CUDNN_ATTR_OPERATION_POINTWISE_BDESC, kDescriptor, tensor(kBias, shape)},
         {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, kDescriptor, result}}));
    return result;
  }

  void apply_relu(Descriptor value) {
    Descriptor relu = pointwise(CUDNN_POINTWISE_RELU_FWD);
    list_.push_back(descriptors_.make(
        CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
        {{CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, kDescriptor, relu},
         {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, kDescriptor, value},
         {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, kDescriptor, tensor(kOutput, problem_.y)}}));
  }

  Descriptors& descriptors_;
  const Problem& problem_;
  cudnnDataType_t compute_type_;
  std::vector<Descriptor> list_;
};

/// Whether an engine with these notes computes just what was asked, alike on every run.
bool is_faithful(const std::vector<cudnnBackendNumericalNote_t>& notes, const Problem& problem) {
  const auto has = [&](auto note) { return std::ranges::find(notes, note) != notes.end(); };
  if (has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) || has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
      has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION))
    return false;
  // These spread a large element's error, or a NaN, to windows that do not hold it.
  if (has(CUDNN_NUMERICAL_NOTE_FFT) || has(CUDNN_NUMERICAL_NOTE_WINOGRAD)) return false;
  if (problem.applies_relu && !has(CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP)) return false;
  const bool uses_tf32 = problem.dtype == DType::f32 && has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  return problem.allows_tf32 || !uses_tf32;
}

struct Handle {
  cudnnHandle_t raw = nullptr;
  /// Only one thread may use a handle at a time.
  std::mutex mutex;
};

class ConvCall final : public Call {
 public:
  ConvCall(const Context& context, Handle& handle, const LibraryProduct& product)
      : Call(product), context_(context), handle_(handle), descriptors_(context) {}

  ~ConvCall() override {
    // A plan owns the kernels that were compiled for it.
    const Current current(context_);
    if (plan_ != nullptr) api().cuStreamSynchronize(context_.queue());
    descriptors_.clear();
  }

  /// False if there is none. The choice is a heuristic's, as timing could differ between runs.
  bool choose_engine(const Problem& problem) {
    const std::scoped_lock lock(handle_.mutex);
    Descriptor graph = descriptors_.make(
        CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
        {{CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle_.raw},
         {CUDNN_ATTR_OPERATIONGRAPH_OPS, kDescriptor, Operations(descriptors_, problem).list()}});
    // Its fallback engines are likely to be slower than a generated kernel.
    return take_first_of(suggestions(graph, CUDNN_HEUR_MODE_A), problem);
  }

  std::int64_t workspace_bytes() const override { return workspace_bytes_; }

  void enqueue(CUstream stream, const Operands& operands) const override {
    Extents ids = {kFirst, kSecond, kOutput};
    std::vector<void*> pointers = {operands.first, operands.second, operands.output};
    if (adds_bias()) {
      ids.push_back(kBias);
      pointers.push_back(operands.bias);
    }
    Descriptors temporary(context_);
    Descriptor pack = temporary.make(
        CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
        {{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids},
         {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers},
         {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, operands.workspace}});
    const std::scoped_lock lock(handle_.mutex);
    call(context_, dnn().cudnnSetStream, handle_.raw, stream);
    const cudnnStatus_t status = dnn().cudnnBackendExecute(handle_.raw, plan_, pack);
    // Planning, on another thread, must not find a stream that is capturing.
    call(context_, dnn().cudnnSetStream, handle_.raw, context_.queue());
    if (status != CUDNN_STATUS_SUCCESS)
      fail(context_.name(), "cudnnBackendExecute failed with {}",
           dnn().cudnnGetErrorString(status));
  }

 private:
  /// Engines with their settings, the most promising first.
  std::vector<Descriptor> suggestions(Descriptor graph, cudnnBackendHeurMode_t mode) {
    Descriptor heuristic =
        descriptors_.make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                          {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, kDescriptor, graph},
                           {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode}});
    const auto results = CUDNN_ATTR_ENGINEHEUR_RESULTS;
    const std::int64_t most = descriptors_.get(heuristic, results, kDescriptor, 0, nullptr);
    if (most == 0) return {};
    std::vector<Descriptor> configs(most);
    for (Descriptor& config : configs)
      config = descriptors_.blank(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    const auto count = descriptors_.get(heuristic, results, kDescriptor, most, configs.data());
    configs.resize(std::min(count, most));
    return configs;
  }

  std::vector<cudnnBackendNumericalNote_t> notes_on(Descriptor config) {
    Descriptor engine = descriptors_.blank(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    descriptors_.get(config, CUDNN_ATTR_ENGINECFG_ENGINE, kDescriptor, 1, &engine);
    std::vector<cudnnBackendNumericalNote_t> notes(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
    const auto count = descriptors_.get(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                        CUDNN_TYPE_NUMERICAL_NOTE, std::ssize(notes), notes.data());
    notes.resize(std::min(count, std::ssize(notes)));
    return notes;
  }

  bool take_first_of(const std::vector<Descriptor>& configs, const Problem& problem) {
    return std::ranges::any_of(configs, [&](Descriptor config) { return take(config, problem); });
  }

  bool take(Descriptor config, const Problem& problem) {
    try {
      if (!is_faithful(notes_on(config), problem)) return false;
      plan_ = descriptors_.make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                                {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_.raw},
                                 {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, kDescriptor, config}});
    } catch (const Error&) {
      // The heuristics also suggest engines that turn out not to support the problem.
      return false;
    }
    descriptors_.get(plan_, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                     &workspace_bytes_);
    return workspace_bytes_ <= kMostWorkspace;
  }

  const Context& context_;
  Handle& handle_;
  Descriptors descriptors_;
  Descriptor plan_ = nullptr;
  std::int64_t workspace_bytes_ = 0;
};

class Cudnn final : public Library {
 public:
  explicit Cudnn(const Context& context) : context_(context) {
    call(context_, dnn().cudnnCreate, &handle_.raw);
  }

  std::unique_ptr<LibraryCall> plan(const LibraryProduct& product) override {
    const std::optional<Problem> problem = problem_of(product);
    if (!problem) return nullptr;
    auto conv = std::make_unique<ConvCall>(context_, handle_, product);
    try {
      return conv->choose_engine(*problem) ? std::move(conv) : nullptr;
    } catch (const Error&) {
      // cuDNN may refuse at any step, and often calls what it does not support a bad parameter.
      return nullptr;
    }
  }

 private:
  const Context& context_;
  Handle handle_;
};

}  // namespace

std::unique_ptr<Library> open_cudnn(const Context& context) {
  return std::make_unique<Cudnn>(context);
}

}  // namespace weft::gpu::cuda
