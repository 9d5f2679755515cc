/* Runs the model that train.cc writes. */

#include <string.h>
#include <weft/c_api.h>

#include "../check.h"

static const float bits[] = {0, 0, 0, 1, 1, 0, 1, 1};

static void check_port(const weft_port* port, const char* name) {
  CHECK(strcmp(port->name, name) == 0 && port->dtype == WEFT_F32);
  CHECK(port->rank == 2 && port->shape[0] == -1 && port->shape[1] == 2);
}

static void check_answers(const weft_model* model, int64_t rows) {
  const int64_t shape[] = {rows, 2};
  const weft_tensor input = {WEFT_F32, 2, shape, bits, rows * 2 * sizeof(float)};
  const weft_results* results;
  weft_error error;
  if (weft_run_model(model, &input, 1, &results, &error) != WEFT_OK)
    fprintf(stderr, "%s\n", error.message);
  CHECK(results != NULL && results->count == 1 && results->tensors[0].shape[0] == rows);
  const float* scores = results->tensors[0].data;
  for (int64_t at = 0; at < 2 * rows; at += 2)
    CHECK((scores[at + 1] > scores[at]) == (bits[at] != bits[at + 1]));
  weft_free_results(results);
}

static void check_refusal(const weft_model* model) {
  const int64_t shape[] = {2, 4};
  const weft_tensor input = {WEFT_F32, 2, shape, bits, sizeof bits};
  const weft_results* results;
  weft_error error;
  CHECK(weft_run_model(model, &input, 1, &results, &error) == WEFT_ERROR && results == NULL);
  CHECK(strstr(error.message, "\"bits\" must be f32[batch, 2], but is f32[2, 4]") != NULL);
}

int main(int argc, char** argv) {
  const weft_model* model;
  weft_error error;
  CHECK(argc == 2);
  if (weft_load_model(argv[1], &model, &error) != WEFT_OK) fprintf(stderr, "%s\n", error.message);
  CHECK(model != NULL && model->input_count == 1 && model->output_count == 1);
  check_port(&model->inputs[0], "bits");
  check_port(&model->outputs[0], "scores");
  check_answers(model, 4);
  check_refusal(model);
  check_answers(model, 3);
  check_answers(model, 0);
  weft_free_model(model);
  return 0;
}
