// A job is one pair of a comparison, together with its position in the report.
#pragma once

#include <deque>

#include "client/lib/client.h"
#include "core/pass/open_pair.h"

namespace tensorcmp {

struct Job {
  // Marks every tensor that exists as streamed.
  v1::Pair Header() const;
  LocalSources Sources() const;
  // Adds what only the client knows to the summary, and stores it in `results`.
  void Answer(v1::Summary summary, Results& results) const;
  void AddMismatches(Mismatches mismatches, Results& results) const;

  const TensorPair* pair;
  int64_t id;
  bool wants_partial = false;
};

// Waits until the pairs' elements have been written, once for each stream.
absl::Status WaitForTensors(std::span<const TensorPair> pairs);

// Answers the pairs that have a fault and returns the rest. Modified copies are kept in `changed`.
std::vector<Job> MakeJobs(std::span<const TensorPair> pairs, std::deque<TensorPair>& changed,
                          Results& results);

// Returns a function that adds up the elements under way, and tells `progress`.
Client::Advance MakeAdvance(std::span<const TensorPair> pairs, const Progress& progress);

// Escapes a name that is not UTF-8, as a file's may be, since protobuf strings must be UTF-8.
std::string AsUtf8(const std::string& name);

}  // namespace tensorcmp
