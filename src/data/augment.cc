#include <weft/data/images.h>
#include <weft/ops.h>

#include "core/axes.h"
#include "core/error.h"

namespace weft::data {
namespace {

void check_images(const Tensor& images) {
  if (images.rank() != 4)
    fail("images", "the input {} is not [batch, channels, height, width]", images.shape());
}

Shape one_for_each(const Tensor& images) { return {images.shape()[0], 1, 1, 1}; }

Tensor crop_along(const Tensor& images, int axis, std::int64_t size, Generator* generator) {
  const Tensor starts =
      randint(0, images.size(axis) - size + 1, one_for_each(images), {.generator = generator});
  const Tensor steps = reshape(arange(size), axis == 2 ? Shape{size, 1} : Shape{size});
  return gather(images, axis, broadcast_to(starts + steps, with_size(images.shape(), axis, size)));
}

}  // namespace

Tensor random_crop(const Tensor& images, const PerAxis& size, const CropOptions& options) {
  const Blame op("random_crop");
  check_images(images);
  if (size.values.empty() || size.values.size() > 2 || options.padding < 0)
    op.fail("needs one size or two, and a padding of at least 0");
  const Tensor padded = pad(images, std::vector(4, options.padding));
  const std::int64_t height = size.values.front(), width = size.values.back();
  if (std::min(height, width) < 0 || height > padded.size(2) || width > padded.size(3))
    op.fail("{} x {} does not fit in the images {} with a padding of {}", height, width,
            images.shape(), options.padding);
  return crop_along(crop_along(padded, 2, height, options.generator), 3, width, options.generator);
}

Tensor random_flip(const Tensor& images, const FlipOptions& options) {
  const Blame op("random_flip");
  check_images(images);
  if (!(options.p >= 0 && options.p <= 1)) op.fail("p must be from 0 to 1, but is {}", options.p);
  const Tensor draws = uniform(one_for_each(images), {.generator = options.generator});
  return where(draws < options.p, flip(images, 3), images);
}

}  // namespace weft::data
