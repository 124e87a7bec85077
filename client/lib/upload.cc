#include "client/lib/upload.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <mutex>

#include "core/pair_run.h"
#include "core/rms_pass.h"
#include "core/sources/unpacked.h"

namespace tensorcmp {
namespace {

constexpr int64_t kChunkBytes = 1 << 20;

constexpr std::chrono::seconds kGiveUpWait{5};

void HoldForEver(std::vector<Lease> leases) {
  static std::mutex mutex;
  static auto* const held = new std::vector<std::vector<Lease>>;
  const std::scoped_lock lock(mutex);
  held->push_back(std::move(leases));
}

}  // namespace

// Only an exception from a source leads here with the call still open.
Upload::~Upload() {
  if (!has_ended_) End(held_.empty() ? Duration() : kGiveUpWait);
}

std::optional<std::string> Upload::Begin(const v1::Options& options) {
  std::optional<std::string> machine = pipe_->AwaitAdmission();
  is_open_ = machine.has_value();
  *pipe_->request().mutable_options() = options_ = options;
  Write();
  return machine;
}

void Upload::Send(size_t pair, Packed packed) {
  const v1::Pair& header = packed.header;
  held_.insert(held_.end(), packed.held.begin(), packed.held.end());
  holds_memory_ = !held_.empty();
  copied_bytes_ += packed.copied_bytes;
  {
    const std::scoped_lock lock(mutex_);
    unanswered_.push_back({pair, packed.refusal});
  }
  ++sent_pairs_;
  *pipe_->request().mutable_header() = header;
  Write();
  const TensorPair& tensors = backlog_.shipments()[pair].pair();
  const int64_t count = tensors.ComparedCount();
  if (!packed.refusal && count > 0 &&
      std::ranges::any_of(OperandsOf(header), &v1::Operand::has_streamed)) {
    SendChunks(tensors, packed, count);
  }
}

void Upload::SendChunks(const TensorPair& pair, const Packed& packed, int64_t count) {
  const v1::Pair& header = packed.header;
  ByRole<const Tensor*> operands = pair.operands();
  if (packed.mask) operands[kMask] = &*packed.mask;
  const bool is_scaled = operands[kActualScale] != nullptr || operands[kExpectedScale] != nullptr;
  if (NeedsRms(header.has_options() ? header.options() : options_, is_scaled) &&
      !SendRound(operands, header, count, true)) {
    sent_elements_ += count;
    return;
  }
  SendRound(operands, header, count, false);
}

bool Upload::SendRound(const ByRole<const Tensor*>& operands, const v1::Pair& header, int64_t count,
                       bool is_for_rms) {
  Streamed streamed{operands};
  int64_t tile_bytes = 0;
  for (int role = 0; role < kRoleCount; ++role) {
    if (!OperandsOf(header)[role]->has_streamed() || (is_for_rms && !IsReadForRms(role))) {
      streamed.tensors[role] = nullptr;
    }
    if (streamed.tensors[role] == nullptr) continue;
    // A scale that is streamed is flat.
    const uint64_t block =
        role < kTensorRoles ? 1 : operands[SideOf(role)]->quantization->blocks.block.front();
    streamed.types.Add(role, streamed.tensors[role]->type, std::countr_zero(block));
    tile_bytes += streamed.types.Bytes(role, kTileElements);
  }
  if (tile_bytes == 0) return true;
  // A power of two, so that the server can use every chunk where it lies.
  const auto largest =
      static_cast<int64_t>(std::bit_floor<uint64_t>(kChunkBytes / tile_bytes)) * kTileElements;
  for (int64_t first = 0; first < count && is_open(); first += largest) {
    const int64_t size = std::min(largest, count - first);
    if (answered_pairs_ == sent_pairs_ || !FillChunk(streamed, header.name(), first, size)) {
      if (!is_for_rms) sent_elements_ += count - first;
      return false;
    }
    Write();
    if (!is_for_rms) sent_elements_ += size;
    streamed_bytes_ += size * tile_bytes / kTileElements;
  }
  return true;
}

bool Upload::FillChunk(const Streamed& streamed, std::string_view name, int64_t first,
                       int64_t count) {
  v1::Chunk& chunk = *pipe_->request().mutable_chunk();
  chunk.set_first_element(first);
  const OperandTypes& types = streamed.types;
  for (int role = 0; role < kRoleCount; ++role) {
    std::string& field = MutableBytes(chunk, role);
    field.clear();  // The message may be an earlier pair's.
    const Tensor* tensor = streamed.tensors[role];
    if (tensor == nullptr) continue;
    const absl::StatusOr<Bytes> bytes = ReadOnHost(
        *tensor->source, tensor->type, types.Stored(role, first), types.Stored(role, count));
    if (!bytes.ok()) {
      const std::scoped_lock lock(mutex_);
      if (unanswered_.empty()) return false;
      unanswered_.back().own_error =
          PairError(name, kRoleNames[role], bytes.status(), v1::ERROR_REASON_READ);
      return false;
    }
    field.assign(AsText(*bytes, types.Bytes(role, count)));
  }
  return true;
}

Pipe::Ending Upload::Finish() {
  pipe_->request().mutable_finish()->set_pair_count(static_cast<int64_t>(sent_pairs_));
  Write();
  Pipe::Ending ending = End(Duration::max());
  const std::scoped_lock lock(mutex_);
  if (is_garbled_ || (ending.status.ok() && (!has_outcome_ || !unanswered_.empty()))) {
    ending.status = {grpc::StatusCode::DATA_LOSS, "its summaries are not those of the pairs sent"};
  }
  return ending;
}

// A cancel would hide the server's status, so with handles out the sender gets time to half-close
// and hear it.
void Upload::Watch(Duration elapsed) {
  quiet_for_ = pipe_->TakeSignOfLife() ? Duration() : quiet_for_ + elapsed;
  if (quiet_for_ >= silence_) was_silent_ = true;
  const bool is_stopped = stop_.stop_requested();
  if (is_stopped) stopped_for_ += elapsed;
  if (was_silent_ || (is_stopped && (!holds_memory_ || stopped_for_ >= kGiveUpWait))) {
    pipe_->Abandon();
  }
}

Pipe::Ending Upload::End(Duration longest) {
  has_ended_ = true;
  Pipe::Ending ending = pipe_->Close(longest);
  if (!ending.is_from_server && !held_.empty()) HoldForEver(std::move(held_));
  held_.clear();
  return ending;
}

void Upload::Receive(v1::CompareStreamResponse& response) {
  const std::scoped_lock lock(mutex_);
  has_outcome_ |= response.outcome().verdict() != v1::VERDICT_UNSPECIFIED;
  if (!response.has_summary() && !response.has_mismatch_batch()) return;
  const int64_t id =
      response.has_summary() ? response.summary().pair_id() : response.mismatch_batch().pair_id();
  is_garbled_ |=
      unanswered_.empty() || backlog_.shipments()[unanswered_.front().pair].job().id != id;
  if (is_garbled_) return;
  const auto& [pair, own_error] = unanswered_.front();
  if (response.has_mismatch_batch()) {
    return backlog_.AddMismatches(
        pair, std::move(*response.mutable_mismatch_batch()->mutable_mismatches()));
  }
  v1::Summary& summary = *response.mutable_summary();
  // The server only saw that the chunks stopped, or that a scale never came.
  const v1::ErrorReason seen = summary.error().reason();
  if (own_error && (seen == v1::ERROR_REASON_CHUNK || seen == v1::ERROR_REASON_OPERAND)) {
    *summary.mutable_error() = *own_error;
  }
  answered_elements_ += summary.element_count();
  backlog_.Answer(pair, std::move(summary));
  unanswered_.pop_front();
  ++answered_pairs_;
}

}  // namespace tensorcmp
