#include "core/pass/pair_run.h"

#include <algorithm>

#include "base/text.h"
#include "core/summary/elements.h"

namespace tensorcmp {

PairRun::PairRun(const std::shared_ptr<const v1::Pair>& header, const LocalSources& local,
                 OperandOpener& opener, const CheckedOptions& request_options, int64_t max_listed)
    : pair_(header, local, opener, request_options, summary_),
      context_{pair_, summary_, max_listed} {
  name_ = summary_.name();
  summary_.verdict() != v1::VERDICT_UNSPECIFIED ? Settle() : BeginRound();
  if (!is_complete() && pair_.plan.in_force.explain()) header_ = header, local_ = local;
}

void PairRun::BeginRound() {
  while ((passes_ = MakePasses(round_, context_)).empty()) round_ = static_cast<Round>(round_ + 1);
  queued_ = 0;
  const ByRole<bool> streamed = reader_.emplace(pair_, RolesOf(round_)).streamed();
  if (streamed != ByRole<bool>{}) {
    streams_twice_ |= round_ != kPairRound;
    retiler_ = std::make_unique<Retiler>(pair_.types, streamed, pair_.element_count);
  } else if (pair_.element_count > 0) {
    ready_.push_back({.count = pair_.element_count});
  }
  if (is_complete()) pair_.CloseSources();
}

bool PairRun::FinishPasses() {
  return std::ranges::all_of(passes_, [&](const std::unique_ptr<Pass>& pass) {
    pass->Finish(context_);
    return !summary_.has_error();
  });
}

void PairRun::BeginNextRound() {
  if (!FinishPasses()) return Settle();
  round_ = static_cast<Round>(round_ + 1);
  BeginRound();
}

void PairRun::Settle() {
  is_settled_ = true;
  pair_.CloseSources();
}

void PairRun::RefuseChunks(const absl::Status& status) {
  const std::string round = absl::StrCat(
      "with auto or atol_rms, expected and the mask come first by themselves, and then every "
      "operand; in the ",
      round_ == kPairRound ? "second" : "first", " round");
  OkOrSetError(summary_, streams_twice_ ? Within(round, status) : status, v1::ERROR_REASON_CHUNK);
  Settle();
}

void PairRun::Feed(const std::shared_ptr<const v1::Chunk>& chunk) {
  if (is_complete()) return;
  absl::StatusOr<std::vector<Piece>> pieces = retiler_->Add(chunk);
  if (!pieces.ok()) return RefuseChunks(pieces.status());
  ready_ = *std::move(pieces);
}

void PairRun::EndChunks() {
  if (is_complete()) return;
  RefuseChunks(Invalid("its chunks ended after ", retiler_->received(), " of ", pair_.element_count,
                       " elements; send them all before the next header or finish"));
}

bool PairRun::QueueNext(Backend& backend, Batch& batch) {
  if (is_settled_ || ready_.empty()) return false;
  const Piece& piece = ready_.front();
  int64_t tile_bytes = 0;
  for (const auto& pass : passes_) tile_bytes += pass->TileBytes();
  const int64_t count =
      std::min(piece.first + piece.count - queued_, reader_->MaxCount(tile_bytes));
  const absl::StatusOr<Span> span = reader_->Read(backend, queued_, count, piece, batch);
  if (!span.ok()) {
    const int role = reader_->failed_role();
    const bool is_stored = pair_.operands[role]->route == v1::ROUTE_STORE;
    OkOrSetError(summary_, span.status(),
                 is_stored ? v1::ERROR_REASON_STORE : v1::ERROR_REASON_READ, kRoleNames[role]);
    Settle();
    return false;
  }
  for (const auto& pass : passes_) pass->Queue(*span, batch);
  if (round_ == kPairRound) batch.elements += count;
  batch.bytes += count * tile_bytes / kTileElements;
  queued_ += count;
  if (queued_ == piece.first + piece.count) ready_.erase(ready_.begin());
  if (is_complete()) pair_.CloseSources();
  return true;
}

std::optional<v1::MismatchBatch> PairRun::TakeMismatchBatch() {
  if (is_settled_) return std::nullopt;
  if (const std::vector<Element> more = passes_.back()->TakeListed(); !more.empty()) {
    listed_.erase(listed_.begin(),
                  listed_.begin() + static_cast<ptrdiff_t>(std::exchange(listed_sent_, 0)));
    listed_.insert(listed_.end(), more.begin(), more.end());
  }
  if (listed_.size() - listed_sent_ <= kMismatchesPerMessage) return std::nullopt;
  v1::MismatchBatch batch;
  batch.set_pair_id(summary_.pair_id());
  MoveMismatches(kMismatchesPerMessage, *batch.mutable_mismatches());
  return batch;
}

void PairRun::TakeSummary(const Backend& backend, v1::Summary& summary) {
  summary_.set_backend(backend.NameFor(pair_.memory));
  if (!is_settled_ && FinishPasses()) {
    MoveMismatches(listed_.size() - listed_sent_, *summary_.mutable_mismatches());
  }
  summary.Swap(&summary_);
}

void PairRun::MoveMismatches(size_t count, google::protobuf::RepeatedPtrField<v1::Element>& out) {
  for (; count > 0; --count) {
    out.Add(DescribeElement(listed_[listed_sent_++], pair_.plan.plan, summary_.shape()));
  }
}

}  // namespace tensorcmp
