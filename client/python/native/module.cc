#include "absl/log/globals.h"
#include "client/formats/tensor_file.h"
#include "client/python/native/bindings.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param, readability-identifier-naming): nanobind's.
NB_MODULE(_native, module) {
  namespace python = tensorcmp::python;
  // Whatever gRPC would log also comes back as an exception.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  // A test that ends with a report still referenced has not leaked it.
  nanobind::set_leak_warnings(false);
  // A golden that is cut short must raise, and not end the interpreter.
  tensorcmp::NeverMapFiles();
  python::RegisterForkHooks();
  module.attr("VERSION") = TENSORCMP_VERSION;
  python::BindErrors(module);
  python::BindTensors(module);
  python::BindPieces(module);
  python::BindReports(module);
  python::BindManyReports(module);
  python::BindClients(module);
}
