#include "gallery.h"

#include <stb_easy_font.h>
#include <weft/weft.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

namespace {

using Colour = std::array<std::uint8_t, 3>;
constexpr Colour kPaper{255, 255, 255}, kInk{70, 70, 70}, kRight{0, 130, 60}, kWrong{210, 30, 30};

constexpr int kColumns = 8;
constexpr int kImageZoom = 5;
constexpr int kTextZoom = 2;
constexpr int kLineHeight = 11 * kTextZoom;
constexpr int kFrame = 4;
constexpr int kGap = 16;

struct Point {
  int x, y;

  Point operator+(Point other) const { return {x + other.x, y + other.y}; }
  Point operator*(int factor) const { return {x * factor, y * factor}; }
};

class Canvas {
 public:
  explicit Canvas(Point size) : size_(size), pixels_(std::size_t{1} * size.x * size.y, kPaper) {}

  void fill(Point from, Point to, Colour colour) {
    for (int y = from.y; y < std::min(to.y, size_.y); ++y) {
      for (int x = from.x; x < std::min(to.x, size_.x); ++x) pixels_[y * size_.x + x] = colour;
    }
  }

  void write(Point at, std::string text, Colour colour) {
    // stb gives each stroke of a letter as the four corners of a rectangle.
    struct Corner {
      float x, y, z;
      std::uint8_t colour[4];
    };
    Corner strokes[256][4];
    const int count = stb_easy_font_print(0, 0, text.data(), nullptr, strokes, sizeof strokes);
    const auto place = [&](const Corner& corner) {
      return at + Point{static_cast<int>(corner.x), static_cast<int>(corner.y)} * kTextZoom;
    };
    for (int i = 0; i < count; ++i) fill(place(strokes[i][0]), place(strokes[i][2]), colour);
  }

  void paste(Point at, std::span<const std::uint8_t> greys, int width) {
    for (int i = 0; std::cmp_less(i, greys.size()); ++i) {
      const Point pixel = at + Point{i % width, i / width} * kImageZoom;
      fill(pixel, pixel + Point{kImageZoom, kImageZoom}, {greys[i], greys[i], greys[i]});
    }
  }

  weft::Tensor to_tensor() const {
    return weft::from_bytes(std::as_bytes(std::span(pixels_)), {size_.y, size_.x, 3},
                            weft::DType::u8);
  }

 private:
  Point size_;
  std::vector<Colour> pixels_;
};

std::string caption(std::size_t label, const std::vector<std::string>& names) {
  return std::to_string(label) + (label < names.size() ? " " + names[label] : "");
}

}  // namespace

weft::Tensor draw_gallery(const weft::Tensor& images, const weft::Tensor& predictions,
                          const weft::Tensor& labels, const std::vector<std::string>& class_names) {
  const auto greys = (images * 255 + 0.5).to_vector<std::uint8_t>();
  const auto predicted = predictions.to_vector<std::size_t>();
  const auto actual = labels.to_vector<std::size_t>();

  const auto count = static_cast<int>(images.size(0));
  const Point image{static_cast<int>(images.size(3)), static_cast<int>(images.size(2))};
  const std::size_t area = std::size_t{1} * image.x * image.y;
  const Point border{kFrame, kFrame};
  const Point frame = image * kImageZoom + border * 2;
  const Point cell = frame + Point{kGap, kGap + 2 * kLineHeight};
  const auto corner = [&](int column, int row) {
    return Point{kGap + column * cell.x, kGap + row * cell.y};
  };

  Canvas canvas(corner(kColumns, (count + kColumns - 1) / kColumns));
  for (int i = 0; i < count; ++i) {
    const Point at = corner(i % kColumns, i / kColumns);
    const Point below = at + Point{0, frame.y + kFrame};
    const bool right = predicted[i] == actual[i];
    const Colour verdict = right ? kRight : kWrong;
    canvas.fill(at, at + frame, verdict);
    canvas.paste(at + border, std::span(greys).subspan(i * area, area), image.x);
    canvas.write(below, caption(predicted[i], class_names), verdict);
    if (!right) {
      canvas.write(below + Point{0, kLineHeight}, "is " + caption(actual[i], class_names), kInk);
    }
  }
  return canvas.to_tensor();
}
