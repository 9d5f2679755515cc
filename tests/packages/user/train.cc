#include "xor.h"

namespace {

bool errors_can_be_caught() try {
  weft::load_onnx("no such file");
  return false;
} catch (const weft::Error&) {
  return true;
}

}  // namespace

int main() { return learns_xor("xor.onnx") && errors_can_be_caught() ? 0 : 1; }
