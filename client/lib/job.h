// One pair of a comparison, as a client takes it on.
#pragma once

#include "client/lib/results.h"
#include "client/lib/tensor.h"
#include "core/pass/open_pair.h"

namespace tensorcmp {

struct Job {
  // Marks every tensor that exists as streamed.
  v1::Pair Header() const;
  LocalSources Sources() const;
  // Adds what only the client knows to the summary, and hands it over.
  void Answer(v1::Summary summary, Results& results) const;

  const TensorPair* pair;
  int64_t id;  // Its position in the report.
};

// A message's text must be UTF-8, and a file's name need not be.
std::string AsUtf8(const std::string& name);

}  // namespace tensorcmp
