// A job is one pair of a comparison, together with its position in the report.
#pragma once

#include "client/lib/results.h"
#include "client/lib/tensor.h"
#include "core/pass/open_pair.h"

namespace tensorcmp {

struct Job {
  // Marks every tensor that exists as streamed.
  v1::Pair Header() const;
  LocalSources Sources() const;
  // Adds what only the client knows to the summary, and stores it in `results`.
  void Answer(v1::Summary summary, Results& results) const;

  const TensorPair* pair;
  int64_t id;
};

// Escapes a name that is not UTF-8, as a file's may be, since protobuf strings must be UTF-8.
std::string AsUtf8(const std::string& name);

}  // namespace tensorcmp
