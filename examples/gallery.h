#pragma once

#include <weft/tensor.h>

#include <string>
#include <vector>

/// An RGB sheet of grey images [n, 1, height, width], from 0 to 1. Under each is its prediction:
/// green if right, and if wrong red, above the label. Classes show their number and any name.
weft::Tensor draw_gallery(const weft::Tensor& images, const weft::Tensor& predictions,
                          const weft::Tensor& labels, const std::vector<std::string>& class_names);
