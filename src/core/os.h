#pragma once

// Everything that depends on the operating system or the processor, outside the kernels.

#include <bitset>
#include <cfenv>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>

namespace weft::os {

inline constexpr std::size_t kCacheLine = 64;
inline constexpr std::size_t kHugePage = std::size_t{2} << 20;

/// Asks for huge pages, which spare large operands most of their TLB misses.
void advise_huge_pages(void* address, std::size_t bytes);

/// Gives the whole pages in this range back to the system. Their contents are lost.
void discard_pages(const void* address, std::size_t bytes);

/// Has the C library give back the memory that it keeps after `free`, where it can be asked.
void trim_heap();

/// The most memory that the process has had resident, or 0 if the system does not say.
std::int64_t peak_resident_bytes();

using ProcessorSet = std::bitset<1024>;
/// The processors that this process may run on.
ProcessorSet available_processors();
/// One core's second-level cache.
std::int64_t l2_bytes();

/// Whether it can add dot products of bytes, or of bf16, into 32-bit lanes. On x86 each width of
/// vector has its own.
struct DotProducts {
  bool of_bytes = false, of_bytes_in_avx2 = false, of_bf16 = false;
};
DotProducts dot_products();

// Files. They are binary, and child processes do not inherit them. A failure sets `errno`.

std::FILE* open_to_read(const std::string& path);
/// Fails if the path exists.
std::FILE* create_file(const std::string& path);
/// A file that vanishes when it is closed, unless `give_name` has placed it in this folder. Few
/// systems have them.
std::FILE* create_unnamed_file(const std::string& folder);
bool give_name(std::FILE* unnamed, const std::string& path);

/// None for a folder, a device or a pipe.
std::optional<std::uint64_t> size_of_regular_file(std::FILE* file);
bool seek(std::FILE* file, std::uint64_t position);
/// Returns once the contents would survive a power cut.
bool flush_to_disk(std::FILE* file);
/// Does nothing where there are no permissions to copy.
void copy_permissions(const std::string& from, std::FILE* to);

/// Where this user's programs keep their caches, or empty.
std::string cache_folder();

// Libraries. A failure gives null, and `library_error` then says why.

/// Neither that library nor weft is unloaded afterwards, since drivers keep threads and callbacks.
void* open_library(const std::string& file);
void* find_symbol(void* library, const char* name);
std::string library_error();

/// Calls `clean_up` just before weft's code leaves a process that goes on, after the destructors of
/// all static objects. Where that cannot be done safely, it keeps weft loaded instead.
void at_unload(void (*clean_up)());

/// Tells the processor that this is a spin loop.
void spin_pause();

/// Has each child of `fork` call `repair` first. Only the thread that forked lives on there.
void after_fork(void (*repair)());

/// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing.
class DefaultFloatMode {
 public:
  DefaultFloatMode();
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode();

 private:
#if defined(__x86_64__)
  unsigned saved_;
#else
  std::fenv_t saved_;
#endif
};

}  // namespace weft::os
