#include "core/pass/pair_run.h"

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "core/pass/rms_pass.h"
#include "core/summary/baseline.h"
#include "core/summary/elements.h"
#include "core/summary/summary.h"

namespace tensorcmp {

PairRun::PairRun(const std::shared_ptr<const v1::Pair>& header, const LocalSources& local,
                 Opener& opener, const CheckedOptions& request_options, int64_t max_listed)
    : pair_(header, local, opener, request_options, summary_), max_listed_(max_listed) {
  name_ = summary_.name();
  is_measuring_ = pair_.plan.in_force.has_atol_rms();
  if (!is_settled()) BeginPass();
  if (is_complete()) CloseSources();
  if (!is_complete() && pair_.plan.in_force.explain()) header_ = header, local_ = local;
}

inline bool PairRun::Reads(int role) const {
  return pair_.types.Has(role) && (!is_measuring_ || IsReadForRms(role));
}

void PairRun::BeginPass() {
  if (is_measuring_) {
    tallies_ = std::make_unique<FillTallies>(RmsPlan(pair_.plan.plan), 0, true);
    tallies_->ForgoExtrema();
  } else {
    tallies_ = std::make_unique<FillTallies>(
        pair_.plan.plan, std::min(ListLimit(pair_.plan.in_force), max_listed_), Reads(kBaseline));
  }
  if (Reads(kBaseline)) {
    baseline_tallies_ = std::make_unique<FillTallies>(pair_.BaselinePlan(), 0, true);
  }
  queued_ = 0;
  ByRole<bool> is_streamed{};
  for (int role = 0; role < kRoleCount; ++role) {
    is_streamed[role] = Reads(role) && pair_.operands[role]->source == nullptr;
  }
  if (is_streamed != ByRole<bool>{}) {
    has_two_rounds_ |= is_measuring_;
    retiler_ = std::make_unique<Retiler>(pair_.types, is_streamed, pair_.element_count);
  } else if (pair_.element_count > 0) {
    ready_.push_back({.count = pair_.element_count});
  }
}

void PairRun::TakeRms() {
  const absl::Status status = ApplyRms(tallies_->Totals(), pair_.element_count, pair_.plan);
  if (!OkOrSetError(status, v1::ERROR_REASON_OPTIONS)) return;
  *summary_.mutable_options() = pair_.plan.in_force;
  is_measuring_ = false;
  BeginPass();
}

absl::Status PairRun::InRound(const absl::Status& status) const {
  if (!has_two_rounds_) return status;
  return Within(absl::StrCat("with atol_rms, expected and the mask come first by themselves, and "
                             "then every operand; in the ",
                             is_measuring_ ? "first" : "second", " round"),
                status);
}

void PairRun::CloseSources() {
  for (std::optional<OpenOperand>& operand : pair_.operands) operand.reset();
}

const StridedArray* PairRun::StridedMask() const {
  if (!Reads(kMask) || pair_.operands[kMask]->source == nullptr) return nullptr;
  const Memory own = pair_.memory[kMask];
  const auto is_near = [&](const Memory& other) { return other.is_host() || other.gpu == own.gpu; };
  if (own.other_context || !std::ranges::all_of(pair_.memory, is_near)) return nullptr;
  return pair_.operands[kMask]->source->strided();
}

// In bytes times kResidentDiscount.
int64_t PairRun::ElementWeight() const {
  int64_t weight =
      tally().wanted() > kMismatchesPerMessage ? sizeof(Element) * kResidentDiscount : 0;
  if (const int top_k = tally().plan().logits.top_k; top_k > 0) {
    weight += int64_t{sizeof(Score)} * ScoresPerTile(top_k) * kResidentDiscount / kTileElements;
  }
  for (int role = 0; role < kRoleCount; ++role) {
    if (!Reads(role)) continue;
    const Source* source = pair_.operands[role]->source.get();
    const bool in_place = (source != nullptr && source->address() != nullptr) ||
                          (role == kMask && StridedMask() != nullptr);
    const int64_t discount = pair_.memory[role].is_host() ? kHostDiscount : kResidentDiscount;
    weight += pair_.types.Bytes(role, kResidentDiscount / (in_place ? discount : 1));
  }
  return weight;
}

void PairRun::Feed(const std::shared_ptr<const v1::Chunk>& chunk) {
  if (is_complete()) return;
  absl::StatusOr<std::vector<Piece>> pieces = retiler_->Add(chunk);
  if (OkOrSetError(InRound(pieces.status()), v1::ERROR_REASON_CHUNK)) ready_ = *std::move(pieces);
}

void PairRun::EndChunks() {
  if (is_complete()) return;
  OkOrSetError(
      InRound(Invalid("its chunks ended after ", retiler_->received(), " of ", pair_.element_count,
                      " elements; send them all before the next header or finish")),
      v1::ERROR_REASON_CHUNK);
}

bool PairRun::QueueNext(Backend& backend, Batch& batch) {
  if (is_settled() || ready_.empty()) return false;
  const Piece& piece = ready_.front();
  const OperandTypes& types = pair_.types;
  const int64_t weight = ElementWeight();
  const auto largest =
      static_cast<int64_t>(std::bit_floor<uint64_t>(kBatchBytes * kResidentDiscount / weight));

  Span span{nullptr, queued_, std::min(piece.first + piece.count - queued_, largest)};
  span.strided_mask = StridedMask();
  for (int role = 0; role < kRoleCount; ++role) {
    if (!Reads(role)) continue;
    span.memory[role] = pair_.memory[role];
    const Source* source = pair_.operands[role]->source.get();
    if (source == nullptr) {
      span.data[role] = piece.data[role] + types.Bytes(role, queued_ - piece.first);
      continue;
    }
    if (role == kMask && span.strided_mask != nullptr) {
      span.data[role] = span.strided_mask->origin;
      batch.leases.push_back(pair_.operands[role]->source);
      continue;
    }
    absl::StatusOr<Bytes> bytes =
        source->ReadOn(backend, types.Stored(role, span.first), types.Stored(role, span.count));
    if (!OkOrSetError(bytes.status(), v1::ERROR_REASON_READ, kRoleNames[role])) return false;
    span.data[role] = bytes->data;
    batch.leases.push_back(std::move(bytes->lease));
  }
  for (int role = 0; role < kRoleCount; ++role) {
    if (!Reads(role)) continue;
    batch.bytes_by_route[pair_.operands[role]->route] += types.Bytes(role, span.count);
  }
  batch.leases.push_back(piece.lease);
  if (is_measuring_) MirrorExpected(span);
  const auto queue = [&](FillTallies& tallies) {
    if (tallies.Queue(span, batch.spans)) batch.unsure.push_back(&tallies);
  };
  queue(*tallies_);
  if (baseline_tallies_ != nullptr) {
    span.data[kActual] = span.data[kBaseline], span.memory[kActual] = span.memory[kBaseline];
    queue(*baseline_tallies_);
  }
  if (!is_measuring_) batch.elements += span.count;
  batch.bytes += span.count * weight / kResidentDiscount;
  queued_ += span.count;
  if (queued_ == piece.first + piece.count) ready_.erase(ready_.begin());
  if (is_complete()) CloseSources();
  return true;
}

std::optional<v1::MismatchBatch> PairRun::TakeMismatchBatch() {
  if (is_settled()) return std::nullopt;
  if (const std::vector<Element> more = tally().TakeListed(); !more.empty()) {
    listed_.erase(listed_.begin(),
                  listed_.begin() + static_cast<ptrdiff_t>(std::exchange(listed_sent_, 0)));
    listed_.insert(listed_.end(), more.begin(), more.end());
  }
  if (listed_.size() - listed_sent_ <= kMismatchesPerMessage) return std::nullopt;
  v1::MismatchBatch batch;
  batch.set_pair_id(summary_.pair_id());
  MoveMismatches(kMismatchesPerMessage, summary_.shape(), *batch.mutable_mismatches());
  return batch;
}

void PairRun::TakeSummary(const Backend& backend, v1::Summary& summary) {
  summary.Swap(&summary_);
  summary_.set_verdict(summary.verdict());
  summary.set_backend(backend.NameFor(pair_.memory));
  if (is_settled()) return;
  if (baseline_tallies_ != nullptr) {
    const absl::Status status = SummarizeBaseline(
        pair_.plan, tallies_->Totals(), baseline_tallies_->Totals(), pair_.element_count, summary);
    if (!tensorcmp::OkOrSetError(summary, status, v1::ERROR_REASON_BASELINE, kRoleNames[kBaseline]))
      return;
  }
  if (const RowTally* rows = tally().rows()) SummarizeLogits(rows->Total(), summary);
  Summarize(pair_.plan, tally().Total(), pair_.element_count, summary);
  summary.set_mismatches_shortened(
      std::min(ListLimit(pair_.plan.in_force), summary.mismatch_count()) > kMaxListedPerPair);
  MoveMismatches(listed_.size() - listed_sent_, summary.shape(), *summary.mutable_mismatches());
}

void PairRun::MoveMismatches(size_t count, const v1::Shape& shape,
                             google::protobuf::RepeatedPtrField<v1::Element>& out) {
  for (; count > 0; --count) {
    out.Add(DescribeElement(listed_[listed_sent_++], pair_.plan.plan, shape));
  }
}

bool PairRun::OkOrSetError(const absl::Status& status, v1::ErrorReason reason,
                           std::string_view field) {
  if (!status.ok()) CloseSources();
  return tensorcmp::OkOrSetError(summary_, status, reason, field);
}

}  // namespace tensorcmp
