#pragma once

// Python objects that the library holds, in a way that the cycle collector can see.

#include <memory>

#include "interpreter.h"

namespace weft::python {

/// An object that the library may copy and drop on any thread. It lives until the last copy goes,
/// or until its owner does, if it has one.
class Kept {
 public:
  explicit Kept(nb::handle object);
  /// Needs the GIL.
  nb::object operator*() const;

 private:
  class Entry;
  std::shared_ptr<const Entry> entry_;
};

/// While it lives, what this thread keeps belongs to an instance of a `collectable` class.
class KeptBy {
 public:
  explicit KeptBy(nb::handle owner);
  KeptBy(const KeptBy&) = delete;
  KeptBy& operator=(const KeptBy&) = delete;
  ~KeptBy();

 private:
  PyObject* previous_;
};

/// The annotation for a class whose instances own what they keep.
nb::type_slots collectable();

}  // namespace weft::python
