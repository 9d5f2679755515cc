#include <weft/device.h>
#include <weft/shape.h>

#include <set>

#include "support/checks.h"

namespace weft::test {
namespace {

static_assert(dtype_of<bool> == DType::boolean && dtype_of<std::uint16_t> == DType::u16 &&
              dtype_of<std::int8_t> == DType::i8 && dtype_of<long long> == DType::i64 &&
              dtype_of<float> == DType::f32);

TEST(DTypes, HaveNamesAndSizes) {
  EXPECT_EQ(to_string(DType::boolean), "bool");
  EXPECT_EQ(to_string(DType::bf16), "bf16");
  EXPECT_EQ(size_of(DType::boolean), 1U);
  EXPECT_EQ(size_of(DType::f16), 2U);
  EXPECT_EQ(size_of(DType::u64), 8U);
}

TEST(Dims, MultiplyInAnyOrder) {
  const Dim product = Dim("rows") * 4 * Dim("batch");
  EXPECT_EQ(product, Dim("batch") * 2 * Dim("rows") * 2);
  EXPECT_EQ(product.factor(), 4);
  EXPECT_EQ(product.names(), (std::vector<std::string>{"batch", "rows"}));
  EXPECT_NE(Dim("batch"), Dim("rows"));
}

TEST(Dims, DivideOnlyWhenExactForEverySize) {
  const Dim size = Dim("batch") * 12;
  EXPECT_EQ(size.divided_by(Dim("batch") * 3), Dim(4));
  EXPECT_EQ(size.divided_by(4), Dim("batch") * 3);
  EXPECT_FALSE(size.divided_by(5));
  EXPECT_FALSE(size.divided_by("rows"));
  EXPECT_FALSE(size.divided_by(0));
}

TEST(Dims, ANamedOneHasNoValue) {
  EXPECT_TRUE(fails([] { Dim("batch").value(); }, {"batch"}));
}

TEST(Shapes, CountElementsIn64Bits) {
  EXPECT_EQ(Shape({1 << 20, 1 << 20}).numel(), Dim(std::int64_t{1} << 40));
  EXPECT_EQ(Shape().numel(), Dim(1));
  EXPECT_EQ(Shape({"batch", 3, 2}).numel(), Dim("batch") * 6);
}

TEST(Shapes, CountNegativeAxesFromTheEnd) {
  const Shape shape{2, 3, 4};
  EXPECT_EQ(shape[-1], Dim(4));
  EXPECT_TRUE(fails([&] { shape[3]; }, {"3"}));
  EXPECT_TRUE(fails([&] { shape[-4]; }, {"-4"}));
}

TEST(Shapes, PrintInBrackets) {
  EXPECT_EQ(to_string(Shape{"batch", 3}), "[batch, 3]");
  EXPECT_EQ(to_string(Shape()), "[]");
}

TEST(Devices, AMissingOneIsAnErrorAndChangesNothing) {
  const std::string before = default_device();
  EXPECT_TRUE(fails([] { set_default_device("abacus"); }, {"abacus"}));
  EXPECT_EQ(default_device(), before);
}

TEST(Devices, TheCpuNamesTheSimdTargetInUse) {
  std::set<std::string> features;
  for (const Device& device : optimized_devices()) {
    const ScopedDevice scope(device);
    for (const DeviceInfo& info : devices()) {
      if (info.name == "cpu") features.insert(info.features);
    }
  }
  EXPECT_EQ(features.size(), optimized_devices().size()) << testing::PrintToString(features);
}

}  // namespace
}  // namespace weft::test
