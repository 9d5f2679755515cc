#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <string>
#include <utility>

/// A one-line bar that erases itself. It draws nothing unless the output is a terminal.
class ProgressBar {
 public:
  ProgressBar(std::string title, std::int64_t total) : title_(std::move(title)), total_(total) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (visible_) show("\r\033[K");
  }

  void advance() {
    const std::int64_t filled = ++done_ * kWidth / total_;
    // A terminal is slow beside a training step, so draw only what changed.
    if (!visible_ || filled == filled_) return;
    filled_ = filled;
    const std::string bar = std::string(filled, '#') + std::string(kWidth - filled, '.');
    show(fmt::format("\r{}  [{}] {}/{}", title_, bar, done_, total_).c_str());
  }

 private:
  static constexpr std::int64_t kWidth = 40;

  static void show(const char* text) {
    std::fputs(text, stdout);
    std::fflush(stdout);
  }

  std::string title_;
  std::int64_t total_;
  std::int64_t done_ = 0;
  std::int64_t filled_ = -1;
  bool visible_ = isatty(STDOUT_FILENO) != 0;
};
