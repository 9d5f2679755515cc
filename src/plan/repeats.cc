#include "plan/repeats.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/os.h"
#include "core/util.h"

namespace weft::plan {
namespace {

constexpr int kNever = -1, kAlways = std::numeric_limits<int>::max();

std::vector<int> storages_of(const std::vector<View>& views) {
  return map_each(views, [](const View& view) { return view.storage; });
}

/// For each storage, the first entry that may write over it.
std::vector<int> first_overwriters(const Sequence& sequence) {
  std::vector<int> first(sequence.storages.size(), kAlways);
  for (int i = 0; i < std::ssize(sequence.entries); ++i) {
    for (const View& output : sequence.entries[i].kernel.outputs) {
      const int donor = sequence.storages[output.storage].donor;
      if (donor != kNoStorage) first[donor] = std::min(first[donor], i);
    }
  }
  return first;
}

}  // namespace

Repeats::Repeats(const Sequence& sequence)
    : sequence_(sequence), writers_(sequence.storages.size()) {
  const std::vector<int> overwriters = first_overwriters(sequence);
  for (const auto& [kernel, region] : sequence.entries) {
    Outline outline{storages_of(kernel.inputs), storages_of(kernel.outputs),
                    kernel.has_effects() ? kNever : kAlways};
    for (const int read : outline.reads)
      outline.deadline = std::min(outline.deadline, overwriters[read]);
    for (const int written : outline.writes) {
      writers_[written].push_back(static_cast<int>(outlines_.size()));
      // A strided output has no size to give its copy.
      if (sequence.storages[written].bytes == 0) outline.deadline = kNever;
    }
    outlines_.push_back(std::move(outline));
  }
}

bool Repeats::can_repeat(int storage) const {
  return !sequence_.storages[storage].is_external() && !writers_[storage].empty() &&
         std::ranges::all_of(writers_[storage],
                             [&](int writer) { return outlines_[writer].deadline > writer; });
}

std::vector<int> Repeats::due_before(int entry, const Dropping& dropping,
                                     std::vector<bool>& has_run) const {
  std::vector<int> due;
  const auto need = [&](int storage) {
    for (const int writer : writers_[storage]) {
      if (!has_run[writer]) due.push_back(writer);
      has_run[writer] = true;
    }
  };
  const auto need_inputs = [&](int reader) {
    for (const int read : outlines_[reader].reads) {
      if (dropping.is_dropped[read]) need(read);
    }
  };
  need_inputs(entry);
  for (std::size_t next = 0; next < due.size(); ++next) {  // NOLINT(*-loop-convert): it grows.
    need_inputs(due[next]);
    // A kernel may build on what another has written to the same output.
    for (const int written : outlines_[due[next]].writes) need(written);
  }
  std::ranges::sort(due);
  return due;
}

std::optional<std::vector<Repeats::Run>> Repeats::runs_for(const Dropping& dropping) const {
  std::vector<Run> runs;
  runs.reserve(2 * outlines_.size());
  std::vector<bool> has_run(outlines_.size());
  for (int entry = 0; entry < std::ssize(outlines_); ++entry) {
    if (dropping.is_late[entry]) {
      for (const int due : due_before(entry, dropping, has_run)) {
        if (due >= entry || dropping.is_late[due] || outlines_[due].deadline < entry)
          return std::nullopt;
        runs.push_back({due, true});
      }
    }
    runs.push_back({entry, false});
  }
  return runs;
}

int Repeats::version_of(int storage, Run run, const Dropping& dropping) const {
  const bool is_copy = run.is_repeat
                           ? dropping.is_dropped[storage] ||
                                 std::ranges::count(outlines_[run.entry].writes, storage) > 0
                           : dropping.is_dropped[storage] && dropping.is_late[run.entry];
  return is_copy ? storage + static_cast<int>(writers_.size()) : storage;
}

std::optional<std::vector<std::int64_t>> Repeats::bytes_in_use(const Dropping& dropping) const {
  const std::optional<std::vector<Run>> runs = runs_for(dropping);
  if (!runs) return std::nullopt;
  // What each run adds to the bytes in use. A value's end moves along with each use of it.
  std::vector<std::int64_t> changes(runs->size() + 1);
  std::vector<int> ends(2 * writers_.size(), kNever);
  for (int now = 0; now < std::ssize(*runs); ++now) {
    const Run run = (*runs)[now];
    const auto use = [&](int storage) {
      const int version = version_of(storage, run, dropping);
      if (version == storage && sequence_.storages[storage].is_external()) return;
      const std::int64_t bytes = round_up(sequence_.storages[storage].bytes, os::kCacheLine);
      changes[ends[version] == kNever ? now : ends[version]] += bytes;
      changes[ends[version] = now + 1] -= bytes;
    };
    std::ranges::for_each(outlines_[run.entry].reads, use);
    std::ranges::for_each(outlines_[run.entry].writes, use);
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());

  std::vector<std::int64_t> most(outlines_.size());
  std::size_t entry = 0;
  for (std::size_t now = 0; now < runs->size(); ++now) {
    most[entry] = std::max(most[entry], changes[now]);
    if (!(*runs)[now].is_repeat) ++entry;
  }
  return most;
}

std::vector<std::int64_t> Repeats::bytes_in_use() const {
  return bytes_in_use({std::vector<bool>(outlines_.size()), std::vector<bool>(writers_.size())})
      .value();
}

Sequence Repeats::apply(const Dropping& dropping) const {
  Sequence result{{}, sequence_.storages};
  std::vector<int> copies(writers_.size(), kNoStorage);
  const std::vector<Run> runs = runs_for(dropping).value();
  for (const Run run : runs) {
    Kernel& kernel = result.entries.emplace_back(sequence_.entries[run.entry]).kernel;
    kernel.for_each_view([&](View& view) {
      if (version_of(view.storage, run, dropping) == view.storage) return;
      int& copy = copies[view.storage];
      if (copy == kNoStorage) {
        copy = static_cast<int>(result.storages.size());
        result.storages.push_back({sequence_.storages[view.storage].bytes});
      }
      view.storage = copy;
    });
  }
  return result;
}

}  // namespace weft::plan
