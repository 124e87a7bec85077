// Declares the parts of the module tensorcmp._native, which tensorcmp/_native.pyi describes.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "client/lib/client.h"
#include "client/lib/policy.h"
#include "client/python/native/without_gil.h"

namespace tensorcmp::python {

namespace nb = nanobind;

void BindErrors(nb::module_& module);
void BindTensors(nb::module_& module);
void BindPieces(nb::module_& module);
void BindReports(nb::module_& module);
void BindManyReports(nb::module_& module);
void BindClients(nb::module_& module);

// Raises the status as a Python exception. This and all that follows needs the GIL.
[[noreturn]] void Raise(const absl::Status& status);

template <class T>
T OrRaise(absl::StatusOr<T> result) {
  if (!result.ok()) Raise(result.status());
  return *std::move(result);
}

inline void OrRaise(const absl::Status& status) {
  if (!status.ok()) Raise(status);
}

inline std::string PathOf(const nb::bytes& path) { return {path.c_str(), path.size()}; }

// The last copy may be dropped on any thread.
Lease LeaseObject(nb::object owner);

using NamedTensors = std::vector<std::tuple<std::string, Tensor>>;
std::vector<Tensor> WithNames(const NamedTensors& named);

// Pairs up the fields of tensorcmp/_named.py's NamedSides.
Pairing PairNamed(const nb::object& sides, const std::optional<Policy>& policy);

// Converts keyword arguments that are named as the message's fields. None leaves a field unset.
v1::Options ToOptions(const nb::dict& arguments);

// Python sees a message as an object with an attribute for each field.
struct Message {
  std::shared_ptr<const google::protobuf::Message> message;  // It shares ownership of the whole.
};

struct WholeReport : Message {
  const Report& get() const { return static_cast<const Report&>(*message); }
};

nb::object WrapReport(Report report);

}  // namespace tensorcmp::python
