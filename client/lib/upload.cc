#include "client/lib/upload.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <mutex>

#include "core/pair_run.h"
#include "core/trailers.h"

namespace tensorcmp {
namespace {

constexpr int64_t kChunkBytes = 1 << 20;
constexpr std::chrono::milliseconds kProgressInterval{100};
constexpr std::chrono::seconds kGiveUpWait{5};

void HoldForEver(std::vector<Lease> leases) {
  static std::mutex mutex;
  static auto* const held = new std::vector<std::vector<Lease>>;
  const std::scoped_lock lock(mutex);
  held->push_back(std::move(leases));
}

}  // namespace

Upload::Upload(Connection& connection, const v1::Options& options, const Client::Advance& advance)
    : connection_(connection),
      advance_(advance),
      stream_(connection.stub().CompareStream(&context_)),
      reader_(std::async(std::launch::async, [this] { ReadResponses(); })) {
  *request_.mutable_options() = options;
  Write();
}

// A cancel would hide the server's status, so with handles out it first half-closes and waits.
Upload::~Upload() {
  if (!reader_.valid()) return;
  if (!held_.empty()) {
    if (!has_sent_all_) stream_->WritesDone();
    reader_.wait_for(kGiveUpWait);
  }
  if (reader_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) context_.TryCancel();
  End();
}

void Upload::Send(const Shipment& shipment, Packed packed) {
  const v1::Pair& header = packed.header;
  held_.insert(held_.end(), packed.held.begin(), packed.held.end());
  copied_bytes_ += packed.copied_bytes;
  *request_.mutable_header() = header;
  Write();
  const int64_t count = shipment.pair().ComparedCount();
  const bool has_chunks = std::ranges::any_of(OperandsOf(header), &v1::Operand::has_streamed);
  unstreamed_.push_back(has_chunks ? 0 : count);
  if (packed.refusal) {
    own_errors_[std::ssize(unstreamed_) - 1] = *std::move(packed.refusal);
  } else if (has_chunks && count > 0) {
    SendChunks(shipment.pair(), header, count);
  }
  CountAnswered();
}

void Upload::SendChunks(const TensorPair& pair, const v1::Pair& header, int64_t count) {
  ByRole<const Tensor*> streamed = pair.operands();
  int64_t element_bytes = 0;
  for (int role = 0; role < kRoleCount; ++role) {
    if (!OperandsOf(header)[role]->has_streamed()) streamed[role] = nullptr;
    if (streamed[role] != nullptr) element_bytes += SizeBytes(streamed[role]->type);
  }
  // A power of two, so that the server can use every chunk where it lies.
  const auto largest = static_cast<int64_t>(std::bit_floor<uint64_t>(kChunkBytes / element_bytes));
  for (int64_t first = 0; first < count && is_open_; first += largest) {
    const int64_t size = std::min(largest, count - first);
    if (answered_ == std::ssize(unstreamed_) || !FillChunk(streamed, header.name(), first, size)) {
      advance_(count - first);
      return;
    }
    Write();
    advance_(size);
  }
}

bool Upload::FillChunk(const ByRole<const Tensor*>& streamed, std::string_view name, int64_t first,
                       int64_t count) {
  v1::Chunk& chunk = *request_.mutable_chunk();
  chunk.set_first_element(first);
  const ByRole<std::string*> fields = {chunk.mutable_actual(), chunk.mutable_expected(),
                                       chunk.mutable_bound()};
  const auto fill = [&](const Tensor& tensor, std::string& field) -> absl::Status {
    TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes, tensor.source->Read(first, count));
    const int64_t size = SizeBytes(tensor.type, count);
    if (const Memory memory = tensor.source->memory(); !memory.is_host()) {
      field.resize(size);
      return CopyWithGpu(memory.gpu, field.data(), bytes.data, size);
    }
    field.assign(reinterpret_cast<const char*>(bytes.data), size);
    return absl::OkStatus();
  };
  for (int role = 0; role < kRoleCount; ++role) {
    if (streamed[role] == nullptr) continue;
    if (const absl::Status status = fill(*streamed[role], *fields[role]); !status.ok()) {
      own_errors_[std::ssize(unstreamed_) - 1] =
          PairError(name, kRoleNames[role], status, v1::ERROR_REASON_READ);
      return false;
    }
  }
  return true;
}

absl::StatusOr<Report> Upload::Finish() {
  request_.mutable_finish()->set_pair_count(std::ssize(unstreamed_));
  Write();
  stream_->WritesDone();
  has_sent_all_ = true;
  while (reader_.wait_for(kProgressInterval) != std::future_status::ready) CountAnswered();
  CountAnswered();
  TENSORCMP_RETURN_IF_ERROR(connection_.FromGrpc(End()));
  TENSORCMP_ASSIGN_OR_RETURN(Report report, builder_.Finish(std::ssize(unstreamed_)));
  for (const auto& [index, error] : own_errors_) {
    // The server only saw that the chunks stopped.
    v1::Summary& summary = *report.mutable_summaries(static_cast<int>(index));
    if (summary.error().reason() == v1::ERROR_REASON_CHUNK) *summary.mutable_error() = error;
  }
  return report;
}

grpc::Status Upload::End() {
  std::exchange(reader_, {}).wait();
  grpc::Status status = stream_->Finish();
  was_released_ = context_.GetServerTrailingMetadata().contains(kReleasedTrailer);
  if (!was_released_ && !held_.empty()) HoldForEver(std::move(held_));
  held_.clear();
  return status;
}

void Upload::Write() { is_open_ = is_open_ && stream_->Write(request_); }

void Upload::ReadResponses() {
  for (v1::CompareStreamResponse response; stream_->Read(&response);) {
    if (response.has_summary()) ++answered_;
    builder_.Add(std::exchange(response, {}));
  }
}

void Upload::CountAnswered() {
  int64_t elements = 0;
  const int64_t answered = std::min(answered_.load(), std::ssize(unstreamed_));
  while (counted_ < answered) elements += unstreamed_[counted_++];
  advance_(elements);
}

}  // namespace tensorcmp
