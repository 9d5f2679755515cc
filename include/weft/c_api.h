/* Loads and runs ONNX models from C99, and so from any language or compiler that can call C.
 * No function throws, aborts or prints. Text is UTF-8. */

#ifndef WEFT_C_API_H_
#define WEFT_C_API_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using) */

typedef int32_t weft_status;
enum {
  WEFT_OK = 0,
  WEFT_ERROR = 1,
  /* The model is sound, but needs operators, dtypes or settings that weft lacks. */
  WEFT_UNSUPPORTED = 2
};

/* Each function that can fail takes one of these, or NULL, and fills it in if it does fail. */
typedef struct weft_error {
  char message[1024];
} weft_error;

/* ONNX's own numbers. A bool is one byte. */
typedef int32_t weft_dtype;
enum {
  WEFT_F32 = 1,
  WEFT_U8 = 2,
  WEFT_I8 = 3,
  WEFT_U16 = 4,
  WEFT_I16 = 5,
  WEFT_I32 = 6,
  WEFT_I64 = 7,
  WEFT_BOOL = 9,
  WEFT_F16 = 10,
  WEFT_F64 = 11,
  WEFT_U32 = 12,
  WEFT_U64 = 13,
  WEFT_BF16 = 16
};

/* An input or output, as the file declares it. */
typedef struct weft_port {
  const char* name;
  weft_dtype dtype;
  int32_t rank;         /* -1 if the file does not give it. */
  const int64_t* shape; /* -1 for a size that may vary. */
} weft_port;

/* Only weft makes these. All that one points to lasts until it is freed. */
typedef struct weft_model {
  size_t input_count, output_count;
  const weft_port *inputs, *outputs;
} weft_model;

/* Elements in row-major order. */
typedef struct weft_tensor {
  weft_dtype dtype;
  int32_t rank;
  const int64_t* shape;
  const void* data;
  size_t bytes;
} weft_tensor;

/* One run's outputs, in the model's order. They last until they are freed, even if it goes first.
 */
typedef struct weft_results {
  size_t count;
  const weft_tensor* tensors;
} weft_results;

/* NOLINTEND(modernize-use-using) */

/* Reads a model and any external data. On failure *model is NULL. */
weft_status weft_load_model(const char* path, const weft_model** model, weft_error* error);
/* The same from memory, for a model with no external data. The bytes are copied. */
weft_status weft_load_model_from_memory(const void* data, size_t bytes, const weft_model** model,
                                        weft_error* error);

/* Takes the inputs in the model's order, and is done with them when it returns. Their shapes may
 * change from run to run. Any number of threads may run one model. On failure *results is NULL. */
weft_status weft_run_model(const weft_model* model, const weft_tensor* inputs, size_t input_count,
                           const weft_results** results, weft_error* error);

/* These take NULL too. */
void weft_free_model(const weft_model* model);
void weft_free_results(const weft_results* results);

/* For all models: the threads that one run may use, and a device such as "cpu" or "cuda:0". */
weft_status weft_set_num_threads(int32_t count, weft_error* error);
weft_status weft_set_default_device(const char* name, weft_error* error);

#ifdef __cplusplus
}
#endif

#endif /* WEFT_C_API_H_ */
