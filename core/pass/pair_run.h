// One pair, from its header to its summary.
#pragma once

#include <optional>

#include "core/limits.h"
#include "core/pass/fills.h"
#include "core/pass/open_pair.h"
#include "core/sources/retiler.h"

namespace tensorcmp {

using BytesByRoute = std::array<int64_t, v1::Route_ARRAYSIZE>;

// Spans to be compared together, and the memory that they point into.
struct Batch {
  std::vector<Span> spans;
  std::vector<Lease> leases;
  std::vector<FillTallies*> unsure;  // These may need some of the spans run again.
  int64_t elements = 0;
  // Of the operands, and of the mismatches that they could list. See kResidentDiscount.
  int64_t bytes = 0;
  BytesByRoute bytes_by_route{};
};

// A batch is run once it holds this much, which bounds both memory and the wait for a cancel.
inline constexpr int64_t kBatchBytes = 16 << 20;
// Bytes that are read in place take no memory and little time, so this many count as one: on a
// GPU, and on the host.
inline constexpr int64_t kResidentDiscount = 128;
inline constexpr int64_t kHostDiscount = 16;

class PairRun {
 public:
  // The header's actual and expected have sources. A fault in it becomes the pair's summary.
  PairRun(const std::shared_ptr<const v1::Pair>& header, const LocalSources& local, Opener& opener,
          const CheckedOptions& request_options, int64_t max_listed);

  // Takes the next chunk. Once the pair is settled, chunks are dropped.
  void Feed(const std::shared_ptr<const v1::Chunk>& chunk);
  // No more chunks will come.
  void EndChunks();
  // Adds the next elements that are ready to the batch. Returns false if there were none.
  bool QueueNext(Backend& backend, Batch& batch);

  // Whether the answer was known without reading every element.
  bool is_settled() const { return summary_.verdict() != v1::VERDICT_UNSPECIFIED; }
  // Whether there is nothing more to queue.
  bool is_complete() const { return is_settled() || (!is_measuring_ && is_pass_queued()); }
  // Whether it has queued all of the pass that atol_rms needs, and waits for that to be run.
  bool awaits_rms() const { return !is_settled() && is_measuring_ && is_pass_queued(); }
  const std::string& name() const { return name_; }
  // What it was begun with. They are kept only for a pair that is to be explained.
  const std::shared_ptr<const v1::Pair>& header() const { return header_; }
  const LocalSources& local() const { return local_; }

  // These three may be called only when everything queued has been run.
  // Begins the comparison itself, once it awaits the rms.
  void TakeRms();
  // Takes a full message of mismatches, if there are more than the summary could carry.
  std::optional<v1::MismatchBatch> TakeMismatchBatch();
  // Fills an empty summary, once. The pair must be complete.
  void TakeSummary(const Backend& backend, v1::Summary& summary);

 private:
  void BeginPass();
  Tally& tally() const { return tallies_->whole(); }
  bool is_pass_queued() const { return queued_ == pair_.element_count; }
  // Whether this pass takes that operand.
  bool Reads(int role) const;
  // A stream's fault, with what atol_rms has to do with it.
  absl::Status InRound(const absl::Status& status) const;
  // The mask, if the backend can gather it.
  const StridedArray* StridedMask() const;
  int64_t ElementWeight() const;
  // Files must not stay open while the pair waits for its batch.
  void CloseSources();
  // Returns whether the status is OK. If not, it becomes the pair's error.
  bool OkOrSetError(const absl::Status& status, v1::ErrorReason reason,
                    std::string_view field = {});
  void MoveMismatches(size_t count, const v1::Shape& shape,
                      google::protobuf::RepeatedPtrField<v1::Element>& out);

  std::string name_;
  v1::Summary summary_;
  OpenPair pair_;
  std::shared_ptr<const v1::Pair> header_;
  LocalSources local_;
  int64_t max_listed_;
  bool is_measuring_ = false;    // In the pass that atol_rms needs.
  bool has_two_rounds_ = false;  // Of chunks.
  std::unique_ptr<FillTallies> tallies_, baseline_tallies_;
  std::unique_ptr<Retiler> retiler_;  // Null unless chunks are expected.
  std::vector<Piece> ready_;
  int64_t queued_ = 0;
  std::vector<Element> listed_;
  size_t listed_sent_ = 0;
};

}  // namespace tensorcmp
