#include "core/pass/comparison.h"

#include "base/text.h"
#include "core/explain/explain.h"
#include "core/wire/known_fields.h"
#include "kernels/trace.h"

namespace tensorcmp {
namespace {

// Pairs with few elements or none still take memory while they wait for their batch.
constexpr size_t kMaxUnanswered = 1024;

absl::Status CheckHasSources(const v1::Pair& header) {
  const ByRole<const v1::Operand*> operands = OperandsOf(header);
  for (int role = 0; role < kRoleCount; ++role) {
    if (!HasOperand(header, role)) continue;
    if (operands[role]->source_case() != v1::Operand::SOURCE_NOT_SET) continue;
    return Invalid(
        "tensor ", Quoted(header.name()), ": ", kRoleNames[role],
        " has no source; set values, data, streamed, device_handle, file_range, stored or missing");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Comparison::SetOptions(const v1::Options& options) {
  if (std::exchange(has_options_, true) || pair_count_ > 0) {
    return Invalid("options must be the stream's first message; a header can carry its own");
  }
  TENSORCMP_RETURN_IF_ERROR(CheckAllKnown(options));
  TENSORCMP_ASSIGN_OR_RETURN(options_, CheckOptions(options));
  return absl::OkStatus();
}

absl::Status Comparison::Begin(const std::shared_ptr<const v1::Pair>& header,
                               const LocalSources& local) {
  // A header that comes with local sources was made here, all but its options.
  if (local == LocalSources{}) {
    TENSORCMP_RETURN_IF_ERROR(CheckAllKnown(*header));
  } else if (header->has_options()) {
    TENSORCMP_RETURN_IF_ERROR(CheckAllKnown(header->options()));
  }
  TENSORCMP_RETURN_IF_ERROR(CheckHasSources(*header));
  if (current_ != nullptr) current_->EndChunks();
  current_ = std::make_shared<PairRun>(header, local, opener_, options_, max_listed_);
  unanswered_.push_back(current_);
  ++pair_count_;
  batch_.bytes += static_cast<int64_t>(header->ByteSizeLong());
  return QueueReady();
}

absl::Status Comparison::Feed(const std::shared_ptr<const v1::Chunk>& chunk) {
  TENSORCMP_RETURN_IF_ERROR(CheckOwnFieldsKnown(*chunk));
  if (current_ == nullptr) return Invalid("a chunk came before any header");
  const bool is_empty = std::ranges::all_of(BytesOf(*chunk), &std::string_view::empty);
  if (current_->is_complete() && !current_->is_settled() && !is_empty) {
    // Its summary may have gone out as a pass, so only the call's status can say so.
    return Invalid("tensor ", Quoted(current_->name()), ": a chunk came after its last element");
  }
  current_->Feed(chunk);
  return QueueReady();
}

absl::Status Comparison::Finish(int64_t pair_count) {
  if (pair_count != pair_count_) {
    return Invalid("finish has pair_count ", pair_count, ", but ", pair_count_, " headers came");
  }
  if (pair_count_ == 0) return Invalid("there are no tensors to compare");
  current_->EndChunks();
  TENSORCMP_RETURN_IF_ERROR(Flush());
  v1::CompareStreamResponse response;
  *response.mutable_outcome() = totals_.Conclude(options_.total_gates);
  return hooks_.respond(std::move(response));
}

absl::Status Comparison::Handle(const std::shared_ptr<const v1::CompareStreamRequest>& request) {
  TENSORCMP_RETURN_IF_ERROR(CheckOwnFieldsKnown(*request));
  switch (request->message_case()) {
    case v1::CompareStreamRequest::kOptions:
      return SetOptions(request->options());
    case v1::CompareStreamRequest::kHeader:
      if (pair_count_ == kMaxPairsPerCall) {
        return absl::ResourceExhaustedError(absl::StrCat(
            "the call has more than the limit of ", kMaxPairsPerCall, " pairs; use several calls"));
      }
      return Begin({request, &request->header()});
    case v1::CompareStreamRequest::kChunk:
      return Feed({request, &request->chunk()});
    case v1::CompareStreamRequest::kFinish:
      TENSORCMP_RETURN_IF_ERROR(CheckOwnFieldsKnown(request->finish()));
      return Finish(request->finish().pair_count());
    case v1::CompareStreamRequest::kLookup:
    case v1::CompareStreamRequest::kUpload:
      return NoStoreError();  // A server that has one takes these messages itself.
    case v1::CompareStreamRequest::MESSAGE_NOT_SET:
      break;
  }
  return Invalid("a message is empty; set options, header, chunk or finish");
}

absl::Status Comparison::QueueReady() {
  do {
    if (batch_.bytes >= kBatchBytes || unanswered_.size() > kMaxUnanswered ||
        current_->awaits_batch()) {
      TENSORCMP_RETURN_IF_ERROR(Flush());
    }
    if (current_->awaits_batch()) current_->BeginNextRound();
  } while (current_->QueueNext(backend_, batch_));
  return absl::OkStatus();
}

absl::Status Comparison::Flush() {
  if (const Batch batch = std::exchange(batch_, {}); !batch.spans.empty()) {
    if (hooks_.before_batch) TENSORCMP_RETURN_IF_ERROR(hooks_.before_batch(batch));
    const TraceRange range("tensorcmp batch");
    TENSORCMP_RETURN_IF_ERROR(batch.Run(backend_));
  }
  for (; !unanswered_.empty(); unanswered_.pop_front()) {
    TENSORCMP_RETURN_IF_ERROR(Respond(*unanswered_.front()));
    if (!unanswered_.front()->is_complete()) break;
  }
  return absl::OkStatus();
}

absl::Status Comparison::Respond(PairRun& pair) {
  while (std::optional<v1::MismatchBatch> batch = pair.TakeMismatchBatch()) {
    v1::CompareStreamResponse response;
    *response.mutable_mismatch_batch() = *std::move(batch);
    TENSORCMP_RETURN_IF_ERROR(hooks_.respond(std::move(response)));
  }
  if (!pair.is_complete()) return absl::OkStatus();
  v1::CompareStreamResponse response;
  pair.TakeSummary(backend_, *response.mutable_summary());
  if (WantsDiagnosis(response.summary())) {
    const auto pause = [this] {
      return hooks_.before_batch ? hooks_.before_batch({}) : absl::OkStatus();
    };
    TENSORCMP_RETURN_IF_ERROR(ExplainPair(backend_, pair.header(), pair.local(), opener_, pause,
                                          *response.mutable_summary()));
  }
  totals_.Add(response.summary());
  return hooks_.respond(std::move(response));
}

}  // namespace tensorcmp
