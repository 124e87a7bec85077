// A comparison is a short list of passes. Each runs a reduction over the pair, and may use what
// the passes before it have found.
#pragma once

#include "absl/container/inlined_vector.h"
#include "core/pass/batch.h"
#include "core/pass/open_pair.h"
#include "core/pass/round.h"
#include "core/summary/auto.h"

namespace tensorcmp {

// A pass leaves its results here, for later passes and for the report.
struct PassContext {
  OpenPair& pair;
  v1::Summary& summary;
  int64_t max_listed = 0;                // This caps the list of mismatches.
  std::unique_ptr<FillTotals> baseline;  // These are the metrics of the baseline against expected.
  ExpectedSize expected;
};

class Pass {
 public:
  virtual ~Pass() = default;
  // Adds the span to the batch, once for each of the pass's tallies.
  virtual void Queue(Span span, Batch& batch) = 0;
  // Returns how much memory a tile's results may take until the batch has run.
  virtual int64_t TileBytes() const { return 0; }
  // Returns the mismatches that it has listed since the last call.
  virtual std::vector<Element> TakeListed() { return {}; }
  // It is called once the round has run. A fault becomes the summary's error.
  virtual void Finish(PassContext& context) = 0;
};

// This is the usual pass, which has one tally.
template <class TallyType>
class TallyPass : public Pass {
 public:
  explicit TallyPass(TallyType tally) : tally_(std::move(tally)) {}
  void Queue(Span span, Batch& batch) override { batch.spans.emplace_back(span).tally = &tally_; }
  int64_t TileBytes() const override { return tally_.tile_bytes(); }

 protected:
  TallyType tally_;
};

using Passes = absl::InlinedVector<std::unique_ptr<Pass>, 3>;

// Returns the passes that the pair's options ask for, in the order in which they must finish.
Passes MakePasses(Round round, const PassContext& context);

}  // namespace tensorcmp
