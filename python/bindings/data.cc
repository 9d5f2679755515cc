#include <mutex>
#include <thread>

#include "arrays.h"
#include "keywords.h"
#include "topics.h"
#include "trees.h"

namespace weft::python {
namespace {

using std::int64_t;
using std::tuple;
using Tensors = std::vector<Tensor>;

/// `data::Batches`, for a number of tensors that is known only at run time.
struct Batches {
  auto weft_fields() const { return std::tie(detail::position_of(*batcher)); }
  static constexpr const char* weft_field_names() { return "position"; }

  std::shared_ptr<detail::Batcher> batcher;
};

/// Marks a thread while it reads an example.
struct Reading {
  Reading() { ++depth; }
  ~Reading() { --depth; }

  static inline thread_local int depth = 0;
};

class Pass {
 public:
  explicit Pass(const Batches& batches) : batcher_(batches.batcher) {}
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;

  /// Its workers may need the GIL to finish, and never will once the interpreter is exiting.
  ~Pass() {
    if (Py_IsInitialized() == 0) {
      [[maybe_unused]] const auto* const abandoned = new (std::nothrow) auto(std::move(pass_));
    } else if (Reading::depth > 0) {
      // The collector can run on one of this pass's own workers, which cannot wait for itself.
      std::thread([ending = std::move(pass_)] {}).detach();
    } else {
      without_gil([&] { pass_ = nullptr; });
    }
  }

  /// Empty at the end.
  Tensors next() {
    const WithoutGil released;
    const std::scoped_lock lock(mutex_);
    if (!pass_) {
      pass_ = detail::start_pass(batcher_);
    } else if (!detail::current_batch(*pass_).empty()) {
      detail::advance(*pass_);
    }
    return detail::current_batch(*pass_);
  }

  /// The Python object, which holds the dataset and the generator.
  std::optional<Kept> source;

 private:
  std::shared_ptr<detail::Batcher> batcher_;
  std::shared_ptr<detail::Pass> pass_;
  std::mutex mutex_;
};

nb::typed<nb::object, Pass> start(nb::pointer_and_handle<Batches> batches) {
  nb::object pass = nb::cast(new Pass(*batches.p), nb::rv_policy::take_ownership);
  const KeptBy owner(pass);
  nb::inst_ptr<Pass>(pass)->source.emplace(batches.h);
  return pass;
}

Tensors example_from(nb::handle example) {
  if (!nb::isinstance<nb::tuple>(example) || nb::len(example) == 0)
    throw nb::type_error(
        ("an example is a tuple of arrays or numbers, not " + type_name_of(example)).c_str());
  Tensors parts;
  for (const nb::handle part : example) {
    const std::optional<Scalar> number = from_python<Scalar>(part);
    // NumPy's scalars have a dtype to keep.
    parts.push_back(!number                      ? tensor_from(part)
                    : nb::hasattr(part, "dtype") ? copy_of_array(part.attr("__array__")())
                                                 : full({}, *number));
  }
  return parts;
}

Tensors read_example(const Kept& dataset, int64_t index, std::optional<Generator> generator) {
  const WithGil held;
  return example_from(
      generator ? (*dataset).attr("__getitem__")(index, "generator"_a = *std::move(generator))
                : nb::object((*dataset)[nb::int_(index)]));
}

detail::Examples examples_in(nb::handle dataset) {
  const auto count = static_cast<int64_t>(nb::len(dataset));
  const bool draws =
      nb::cast<bool>(nb::module_::import_("weft._modules")
                         .attr("has_parameter")(dataset.attr("__getitem__"), "generator"));
  const auto read = [kept = Kept(dataset), draws](int64_t index, std::uint64_t seed) {
    const InLibrary in_library(InLibrary::Role::helper);
    const Reading reading;
    const Tensors parts =
        read_example(kept, index, draws ? std::make_optional<Generator>(seed) : std::nullopt);
    eval(parts);
    return parts;
  };
  return {count, read, draws};
}

bool is_list_of_arrays(nb::handle source) {
  if (!nb::isinstance<nb::tuple>(source) && !nb::isinstance<nb::list>(source)) return false;
  if (nb::len(source) == 0) throw nb::value_error("Batches: there are no arrays to take rows from");
  return is_array(source[0]);
}

void construct(nb::pointer_and_handle<Batches> self, nb::handle source,
               const data::BatchOptions& options) {
  if (is_array(source))
    throw nb::type_error("Batches takes a list of arrays, or a dataset; write Batches([array])");
  const KeptBy owner(self.h);
  const auto make = [&](const auto& rows) {
    new (self.p) Batches{without_gil([&] { return detail::make_batcher(rows, options); })};
  };
  if (!is_list_of_arrays(source)) return make(examples_in(source));
  Tensors sources;
  for (const nb::handle each : source) sources.push_back(tensor_from(each));
  make(sources);
}

void bind_batches(nb::module_& m) {
  nb::class_<Pass>(m, "Pass", collectable())
      .def(
          "__iter__", [](Pass& self) { return &self; }, nb::rv_policy::none)
      .def("__next__", [](Pass& self) {
        Tensors batch = self.next();
        if (batch.empty()) throw nb::stop_iteration();
        return nb::typed<nb::tuple, Tensor, nb::ellipsis>(nb::tuple(nb::cast(std::move(batch))));
      });
  using O = data::BatchOptions;
  auto batches = bind_module<Batches>(m, "Batches", collectable());
  constexpr int kSelf = 1, kGenerator = 6;
  define(batches, "__init__", construct, tuple("source"_a, nb::keep_alive<kSelf, kGenerator>()),
         Keyword{"batch_size", &O::batch_size}, Keyword{"shuffle", &O::shuffle},
         Keyword{"drop_last", &O::drop_last}, Keyword{"generator", &O::generator},
         Keyword{"workers", &O::workers});
  batches.def("__len__", [](const Batches& self) { return detail::batch_count(*self.batcher); })
      .def_prop_ro(
          "epoch", [](const Batches& self) { return detail::finished_passes(*self.batcher); },
          kReleasesGil)
      .def("__iter__", start);
}

void bind_images(nb::module_& m) {
  using data::ImageFolder, data::ImageFolderOptions;
  nb::class_<ImageFolder> folder(m, "ImageFolder");
  define(
      folder, "__init__",
      +[](ImageFolder* self, const Path& path, const ImageFolderOptions& options) {
        new (self) ImageFolder(path, options);
      },
      tuple("folder"_a, kReleasesGil), Keyword{"size", &ImageFolderOptions::size},
      Keyword{"channels", &ImageFolderOptions::channels});
  folder.def_prop_ro("classes", &ImageFolder::classes)
      .def("__len__", &ImageFolder::size)
      .def(
          "__getitem__",
          [](const ImageFolder& self, int64_t index) {
            if (index < 0 || index >= self.size())
              throw nb::index_error("no picture has this index");
            const auto [picture, label] = self.get(index);
            return std::pair(picture, label);
          },
          kReleasesGil);
  m.def(
      "load_mnist",
      [](const Path& directory) {
        const auto [train, test] = data::load_mnist(directory);
        return std::pair(std::pair(train.images, train.labels),
                         std::pair(test.images, test.labels));
      },
      "directory"_a, kReleasesGil, "The images and labels for training, then those for testing.");
  define(m, "random_crop", data::random_crop, tuple("images"_a, "size"_a, kReleasesGil),
         Keyword{"padding", &data::CropOptions::padding},
         Keyword{"generator", &data::CropOptions::generator});
  define(m, "random_flip", data::random_flip, tuple("images"_a, kReleasesGil),
         Keyword{"p", &data::FlipOptions::p}, Keyword{"generator", &data::FlipOptions::generator});
}

}  // namespace

void bind_data(nb::module_& module) {
  bind_batches(module);
  bind_images(module);
}

}  // namespace weft::python
