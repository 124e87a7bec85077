// A PairRun takes one pair from its header to its summary, through its rounds of passes.
#pragma once

#include "core/limits.h"
#include "core/pass/pass.h"
#include "core/pass/span_reader.h"

namespace tensorcmp {

class PairRun {
 public:
  // The header's actual and expected have sources. A fault in it becomes the pair's summary.
  PairRun(const std::shared_ptr<const v1::Pair>& header, const LocalSources& local,
          OperandOpener& opener, const CheckedOptions& request_options, int64_t max_listed);
  PairRun(const PairRun&) = delete;

  // Takes the next chunk. Once the pair is settled, chunks are dropped.
  void Feed(const std::shared_ptr<const v1::Chunk>& chunk);
  // Notes that no more chunks will come.
  void EndChunks();
  // Adds the next elements that are ready to the batch. Returns false if there were none.
  bool QueueNext(Backend& backend, Batch& batch);

  // A pair is settled if its answer was known without reading every element.
  bool is_settled() const { return is_settled_; }
  // A pair is complete if it has nothing more to queue.
  bool is_complete() const { return is_settled_ || (is_round_queued() && round_ == kPairRound); }
  // The next round can begin only when the spans of this one have been run.
  bool awaits_batch() const { return !is_complete() && is_round_queued(); }
  const std::string& name() const { return name_; }
  // The header and its sources are kept only for a pair that is to be explained.
  const std::shared_ptr<const v1::Pair>& header() const { return header_; }
  const LocalSources& local() const { return local_; }

  // These three may be called only when everything queued has been run.
  void BeginNextRound();
  // Takes a full message of mismatches, if there are more than the summary could carry.
  std::optional<v1::MismatchBatch> TakeMismatchBatch();
  // Fills an empty summary, once. The pair must be complete.
  void TakeSummary(const Backend& backend, v1::Summary& summary);

 private:
  bool is_round_queued() const { return queued_ == pair_.element_count; }
  void BeginRound();
  // Returns false if a pass has made the summary an error.
  bool FinishPasses();
  // Makes a fault of the stream the pair's error.
  void RefuseChunks(const absl::Status& status);
  void Settle();
  void MoveMismatches(size_t count, google::protobuf::RepeatedPtrField<v1::Element>& out);

  std::string name_;
  v1::Summary summary_;
  OpenPair pair_;
  PassContext context_;
  std::shared_ptr<const v1::Pair> header_;
  LocalSources local_;
  bool is_settled_ = false;
  Round round_ = kExpectedRound;
  bool streams_twice_ = false;
  Passes passes_;
  std::optional<SpanReader> reader_;
  std::unique_ptr<Retiler> retiler_;  // This is null unless chunks are expected.
  std::vector<Piece> ready_;
  int64_t queued_ = 0;
  std::vector<Element> listed_;
  size_t listed_sent_ = 0;
};

}  // namespace tensorcmp
