// Matrix products by cuBLASLt.

#include <cublasLt.h>

#include <limits>
#include <mutex>
#include <numeric>

#include "backends/gpu/cuda/launch.h"
#include "backends/gpu/cuda/libraries.h"
#include "core/error.h"

namespace weft::gpu::cuda {
namespace {

/// What NVIDIA recommends for Hopper and later.
constexpr std::uint64_t kMostWorkspace = 32 << 20;
constexpr std::int64_t kAlignment = 16;

struct Lt {
  os::SharedLibrary library{"cuda", fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR)};
  WEFT_ENTRY(cublasLtCreate)
  WEFT_ENTRY(cublasLtGetStatusName)
  WEFT_ENTRY(cublasLtMatmul)
  WEFT_ENTRY(cublasLtMatmulAlgoGetHeuristic)
  WEFT_ENTRY(cublasLtMatmulDescCreate)
  WEFT_ENTRY(cublasLtMatmulDescDestroy)
  WEFT_ENTRY(cublasLtMatmulDescSetAttribute)
  WEFT_ENTRY(cublasLtMatmulPreferenceCreate)
  WEFT_ENTRY(cublasLtMatmulPreferenceDestroy)
  WEFT_ENTRY(cublasLtMatmulPreferenceSetAttribute)
  WEFT_ENTRY(cublasLtMatrixLayoutCreate)
  WEFT_ENTRY(cublasLtMatrixLayoutDestroy)
  WEFT_ENTRY(cublasLtMatrixLayoutSetAttribute)
};

const Lt& lt() {
  static const Lt& opened = *new Lt;
  return opened;
}

void call(const Context& context, const auto& entry, auto... arguments) {
  const cublasStatus_t status = entry(arguments...);
  if (status != CUBLAS_STATUS_SUCCESS)
    fail(context.name(), "{} failed with {}", entry.name(), lt().cublasLtGetStatusName(status));
}

struct Destroy {
  void operator()(cublasLtMatmulDesc_t it) const { lt().cublasLtMatmulDescDestroy(it); }
  void operator()(cublasLtMatrixLayout_t it) const { lt().cublasLtMatrixLayoutDestroy(it); }
  void operator()(cublasLtMatmulPreference_t it) const { lt().cublasLtMatmulPreferenceDestroy(it); }
};
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy>;

/// A batch of matrices as they are stored, which for BLAS is column by column.
struct Matrices {
  std::int64_t rows, columns, column_stride;
  std::int64_t count, batch_stride;
  /// Whether the operand is the transpose of what is stored.
  bool transposed;
};

/// The last two axes of the layout, or with `flipped` their transpose.
std::optional<Matrices> matrices_of(const Layout& layout, bool flipped) {
  const Layout batch = layout.axes(0, layout.rank() - 2).collapsed();
  const std::int64_t count = batch.numel();
  const std::int64_t batch_stride = count == 1 ? 0 : batch.strides[0];
  if (batch.rank() != 1 || batch_stride < 0) return std::nullopt;
  for (const bool transposed : {false, true}) {
    const int down = layout.rank() - (flipped == transposed ? 2 : 1);
    const int across = layout.rank() - (flipped == transposed ? 1 : 2);
    const std::int64_t rows = layout.shape[down];
    const std::int64_t columns = layout.shape[across];
    const std::int64_t stride = columns == 1 ? rows : layout.strides[across];
    const bool fits = std::max({stride, columns, count}) <= std::numeric_limits<int>::max();
    if ((rows == 1 || layout.strides[down] == 1) && stride >= rows && fits)
      return Matrices{rows, columns, stride, count, batch_stride, transposed};
  }
  return std::nullopt;
}

/// d = a b.
struct Gemm {
  Matrices a, b, d;
  /// Whether it computes the output's transpose, from the inputs' transposes in the other order.
  bool flipped;
};

std::optional<Gemm> gemm_of(const LibraryProduct& product) {
  const plan::Kernel& kernel = product.kernel;
  for (const bool flipped : {true, false}) {
    // The bias has an element for each row of d.
    if (product.adds_bias && !flipped) break;
    const auto a = matrices_of(kernel.inputs[flipped ? 1 : 0].layout, flipped);
    const auto b = matrices_of(kernel.inputs[flipped ? 0 : 1].layout, flipped);
    const auto d = matrices_of(kernel.outputs[0].layout, flipped);
    if (a && b && d && !d->transposed) return Gemm{*a, *b, *d, flipped};
  }
  return std::nullopt;
}

cudaDataType_t data_type(DType dtype) {
  if (dtype == DType::f16) return CUDA_R_16F;
  if (dtype == DType::bf16) return CUDA_R_16BF;
  return dtype == DType::f32 ? CUDA_R_32F : CUDA_R_64F;
}

cublasComputeType_t compute_type(DType dtype, bool allows_tf32) {
  if (dtype == DType::f64) return CUBLAS_COMPUTE_64F;
  return dtype == DType::f32 && allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

cublasLtEpilogue_t epilogue_of(const LibraryProduct& product) {
  if (product.adds_bias)
    return product.applies_relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
  return product.applies_relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT;
}

cublasOperation_t operation_on(const Matrices& matrices) {
  return matrices.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

class MatmulCall final : public Call {
 public:
  MatmulCall(const Context& context, cublasLtHandle_t handle, const LibraryProduct& product,
             const Gemm& gemm)
      : Call(product),
        context_(context),
        handle_(handle),
        dtype_(product.kernel.outputs[0].dtype),
        gemm_(gemm),
        operation_(describe(product)),
        a_(describe(gemm.a)),
        b_(describe(gemm.b)),
        d_(describe(gemm.d)) {}

  /// False if there is none. The choice is a heuristic's, as timing could differ between runs.
  bool choose_algorithm() {
    int found = 0;
    const cublasStatus_t status =
        lt().cublasLtMatmulAlgoGetHeuristic(handle_, operation_.get(), a_.get(), b_.get(), d_.get(),
                                            d_.get(), preferences().get(), 1, &choice_, &found);
    return status == CUBLAS_STATUS_SUCCESS && found == 1 && choice_.state == CUBLAS_STATUS_SUCCESS;
  }

  std::int64_t workspace_bytes() const override { return choice_.workspaceSize; }

  void enqueue(CUstream stream, const Operands& operands) const override {
    if (dtype_ == DType::f64) {
      multiply<double>(stream, operands);
    } else {
      multiply<float>(stream, operands);
    }
  }

 private:
  template <class Scale>
  void multiply(CUstream stream, const Operands& operands) const {
    const Scale one = 1;
    const Scale zero = 0;
    const void* const a = gemm_.flipped ? operands.second : operands.first;
    const void* const b = gemm_.flipped ? operands.first : operands.second;
    const std::scoped_lock lock(operation_mutex_);
    if (adds_bias()) set(operation_.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER, operands.bias);
    call(context_, lt().cublasLtMatmul, handle_, operation_.get(), &one, a, a_.get(), b, b_.get(),
         &zero, operands.output, d_.get(), operands.output, d_.get(), &choice_.algo,
         operands.workspace, choice_.workspaceSize, stream);
  }

  // Each value must have just the size that its attribute is documented with.
  void set(cublasLtMatmulDesc_t on, cublasLtMatmulDescAttributes_t name, auto value) const {
    call(context_, lt().cublasLtMatmulDescSetAttribute, on, name, &value, sizeof(value));
  }
  void set(cublasLtMatrixLayout_t on, cublasLtMatrixLayoutAttribute_t name, auto value) const {
    call(context_, lt().cublasLtMatrixLayoutSetAttribute, on, name, &value, sizeof(value));
  }
  void set(cublasLtMatmulPreference_t on, cublasLtMatmulPreferenceAttributes_t name,
           auto value) const {
    call(context_, lt().cublasLtMatmulPreferenceSetAttribute, on, name, &value, sizeof(value));
  }

  Owned<cublasLtMatmulDesc_t> describe(const LibraryProduct& product) const {
    cublasLtMatmulDesc_t operation = nullptr;
    call(context_, lt().cublasLtMatmulDescCreate, &operation,
         compute_type(dtype_, product.allows_tf32), dtype_ == DType::f64 ? CUDA_R_64F : CUDA_R_32F);
    Owned<cublasLtMatmulDesc_t> owned(operation);
    set(operation, CUBLASLT_MATMUL_DESC_TRANSA, operation_on(gemm_.a));
    set(operation, CUBLASLT_MATMUL_DESC_TRANSB, operation_on(gemm_.b));
    set(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue_of(product));
    // The heuristic takes the bias's alignment from its address, and does not read it.
    if (adds_bias()) set(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, Address{kAlignment});
    return owned;
  }

  Owned<cublasLtMatrixLayout_t> describe(const Matrices& matrices) const {
    cublasLtMatrixLayout_t layout = nullptr;
    call(context_, lt().cublasLtMatrixLayoutCreate, &layout, data_type(dtype_), matrices.rows,
         matrices.columns, matrices.column_stride);
    Owned<cublasLtMatrixLayout_t> owned(layout);
    set(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(matrices.count));
    set(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrices.batch_stride);
    return owned;
  }

  /// That of every matrix in the batch.
  std::uint32_t alignment_of(const Matrices& matrices) const {
    return std::gcd(kAlignment, matrices.batch_stride * size_of(dtype_));
  }

  Owned<cublasLtMatmulPreference_t> preferences() const {
    cublasLtMatmulPreference_t wanted = nullptr;
    call(context_, lt().cublasLtMatmulPreferenceCreate, &wanted);
    Owned<cublasLtMatmulPreference_t> owned(wanted);
    set(wanted, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspace);
    // The other ways to split a sum round its parts to the output's dtype.
    set(wanted, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    set(wanted, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(gemm_.a));
    set(wanted, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(gemm_.b));
    set(wanted, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(gemm_.d));
    set(wanted, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(gemm_.d));
    return owned;
  }

  const Context& context_;
  cublasLtHandle_t handle_;
  DType dtype_;
  Gemm gemm_;
  /// The operation holds the address of the bias, which each launch changes.
  mutable std::mutex operation_mutex_;
  Owned<cublasLtMatmulDesc_t> operation_;
  Owned<cublasLtMatrixLayout_t> a_, b_, d_;
  cublasLtMatmulHeuristicResult_t choice_{};
};

/// Threads and streams can share its handle, as each call brings its own workspace.
class CublasLt final : public Library {
 public:
  explicit CublasLt(const Context& context) : context_(context) {
    call(context_, lt().cublasLtCreate, &handle_);
  }

  std::unique_ptr<LibraryCall> plan(const LibraryProduct& product) override {
    const std::optional<Gemm> gemm = gemm_of(product);
    if (!gemm) return nullptr;
    auto matmul = std::make_unique<MatmulCall>(context_, handle_, product, *gemm);
    return matmul->choose_algorithm() ? std::move(matmul) : nullptr;
  }

 private:
  const Context& context_;
  cublasLtHandle_t handle_ = nullptr;
};

}  // namespace

std::unique_ptr<Library> open_cublaslt(const Context& context) {
  return std::make_unique<CublasLt>(context);
}

}  // namespace weft::gpu::cuda
