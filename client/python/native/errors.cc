// Raises statuses as Python exceptions.
#include "base/text.h"
#include "client/python/native/bindings.h"

namespace tensorcmp::python {
namespace {

// These are never freed.
nb::handle error_class, invalid_class, unavailable_class;

nb::handle AddError(nb::module_& module, const char* name, const char* doc, nb::handle bases) {
  const std::string full_name = absl::StrCat("tensorcmp.", name);
  nb::object made =
      nb::steal(PyErr_NewExceptionWithDoc(full_name.c_str(), doc, bases.ptr(), nullptr));
  if (!made) nb::raise_python_error();
  module.attr(name) = made;
  return made.release();
}

}  // namespace

void BindErrors(nb::module_& module) {
  error_class = AddError(module, "Error", "The tensors could not be compared.", PyExc_RuntimeError);
  invalid_class = AddError(module, "InvalidArgumentError", "An option or a tensor is refused.",
                           nb::make_tuple(error_class, nb::handle(PyExc_ValueError)));
  unavailable_class =
      AddError(module, "UnavailableError", "The server, or GPU memory, is not to be had just now.",
               error_class);
}

void Raise(const absl::Status& status) {
  const bool is_retryable = absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
  const nb::handle type = absl::IsInvalidArgument(status) ? invalid_class
                          : is_retryable                  ? unavailable_class
                                                          : error_class;
  PyErr_SetString(type.ptr(), Printable(status.message()).c_str());
  nb::raise_python_error();
}

}  // namespace tensorcmp::python
