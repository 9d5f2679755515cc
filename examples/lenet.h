#pragma once

#include <weft/weft.h>

#include <string>
#include <vector>

struct LeNet {
  weft::nn::Conv2d conv1{1, 6, 5}, conv2{6, 16, 5};
  weft::nn::Linear fc1{256, 128}, fc2{128, 84}, fc3{84, 10};
  WEFT_FIELDS(conv1, conv2, fc1, fc2, fc3)

  weft::Tensor operator()(weft::Tensor x) const {
    x = max_pool2d(relu(conv1(x)), 2);
    x = max_pool2d(relu(conv2(x)), 2);
    return fc3(relu(fc2(relu(fc1(flatten(x, 1))))));
  }
};

/// Fashion-MNIST's classes, in the order of their labels.
inline std::vector<std::string> fashion_names() {
  return {"T-shirt", "Trouser", "Pullover", "Dress", "Coat",
          "Sandal",  "Shirt",   "Sneaker",  "Bag",   "Boot"};
}
