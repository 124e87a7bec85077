// Tensors and messages for tests.
#pragma once

#include <google/protobuf/util/json_util.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/sources/operand.h"
#include "core/summary/report_builder.h"
#include "core/tensor/types.h"
#include "tests/support/backends.h"

namespace tensorcmp {

// A vector of elements.
struct Data {
  DType type = DType::kF32;
  std::string bytes;

  int64_t count = 0;

  int64_t size() const { return count; }
  // `part` is 1 for an imaginary part.
  uint64_t Bits(int64_t i, int part = 0) const;
  void SetBits(int64_t i, uint64_t bits, int part = 0);
  // Rounds to a float type, and truncates and wraps to an integer type.
  void Set(int64_t i, double value, int part = 0);
  v1::Operand Inline() const;
};

// An imaginary part is made from the real one.
Data MakeData(DType type, const std::vector<double>& values);
Data MakeBits(DType type, const std::vector<uint64_t>& bits);

template <class Message>
Message FromJson(const std::string& json) {
  Message message;
  const absl::Status status = google::protobuf::util::JsonStringToMessage(json, &message);
  if (!status.ok()) throw std::invalid_argument(status.ToString() + " in " + json);
  return message;
}

// Answers a CompareRequest, given as JSON, on the CPU.
absl::StatusOr<Report> CompareJson(const std::string& request, const Access& access = {});

// The report's bytes, less the routes and the provenance, which depend on how the operands came.
std::string WithoutRoutes(Report report);

// Polls for up to a minute.
bool Eventually(const std::function<bool()>& holds);

MATCHER_P2(IsError, code, text, "") {
  *result_listener << "which is " << arg;
  return arg.code() == code && arg.message().find(text) != std::string_view::npos;
}

inline auto IsInvalid(const std::string& text) {
  return IsError(absl::StatusCode::kInvalidArgument, text);
}

}  // namespace tensorcmp
