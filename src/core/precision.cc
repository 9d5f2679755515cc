// The settings that trade rounding for speed.

#include <weft/device.h>

#include <atomic>

namespace weft {
namespace {

std::atomic<bool> tf32_is_allowed = false, winograd_is_allowed = true;
std::atomic<Precision> chosen_precision = Precision::f32;

}  // namespace

Precision current_precision() { return chosen_precision; }
void set_precision(Precision precision) { chosen_precision = precision; }

bool allows_tf32() { return tf32_is_allowed; }
void set_allows_tf32(bool allowed) { tf32_is_allowed = allowed; }

bool allows_winograd() { return winograd_is_allowed; }
void set_allows_winograd(bool allowed) { winograd_is_allowed = allowed; }

}  // namespace weft
