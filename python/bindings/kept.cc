// An owner has a shelf, a dict of its objects, to which the library refers weakly. The collector
// clears weak references before it breaks up a cycle, so no thread can call what is half destroyed.

#include "kept.h"

#include <array>
#include <cstdint>
#include <unordered_map>
#include <utility>

namespace weft::python {
namespace {

thread_local PyObject* current_owner = nullptr;

/// Guarded by the GIL, and never destroyed, since that would come after the interpreter's end.
std::unordered_map<void*, nb::object>& shelves() {
  static auto* const by_owner = new std::unordered_map<void*, nb::object>;
  return *by_owner;
}

nb::handle shelf_of(nb::handle owner) {
  if (!shelves().contains(owner.ptr())) {
    // A plain dict takes no weak references.
    shelves().emplace(owner.ptr(), nb::module_::import_("collections").attr("OrderedDict")());
    nb::keep_alive_cb(owner, owner.ptr(), [](void* gone) noexcept { shelves().extract(gone); });
  }
  return shelves().at(owner.ptr());
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  const auto found = shelves().find(self);
  if (found != shelves().end()) Py_VISIT(found->second.ptr());
  return 0;
}

}  // namespace

class Kept::Entry : public Orphan {
 public:
  explicit Entry(nb::handle object) {
    if (current_owner == nullptr) {
      unowned_ = nb::borrow(object);
      return;
    }
    const nb::handle shelf = shelf_of(current_owner);
    key_ = nb::int_(reinterpret_cast<std::uintptr_t>(this));
    shelf_ = nb::weakref(shelf);
    shelf[key_] = object;
  }

  ~Entry() override {
    if (unowned_) return;
    const nb::error_scope pending;
    const nb::object shelf = nb::steal(PyObject_CallNoArgs(shelf_.ptr()));
    if (!shelf.is_none()) PyObject_DelItem(shelf.ptr(), key_.ptr());
  }

  nb::object object() const {
    if (unowned_) return unowned_;
    const nb::object shelf = shelf_();
    if (shelf.is_none())
      throw nb::value_error("a Python function or dataset has been collected with its owner");
    return shelf[key_];
  }

 private:
  nb::object unowned_, shelf_, key_;
};

Kept::Kept(nb::handle object) : entry_(new Entry(object), drop) {}

nb::object Kept::operator*() const { return entry_->object(); }

KeptBy::KeptBy(nb::handle owner) : previous_(std::exchange(current_owner, owner.ptr())) {}

KeptBy::~KeptBy() { current_owner = previous_; }

nb::type_slots collectable() {
  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_traverse, reinterpret_cast<void*>(traverse)}, {}}};
  return {slots.data()};
}

}  // namespace weft::python
