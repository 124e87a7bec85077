// One CompareStream call.
#pragma once

#include <atomic>
#include <future>
#include <map>
#include <vector>

#include "client/lib/client.h"
#include "client/lib/connection.h"
#include "client/lib/shipment.h"

namespace tensorcmp {

// The calling thread writes while a second one reads.
//
// Freeing memory under the server's kernels would kill the server. So the GPU memory that a call
// has named is held until the server's own status comes, and for ever if it does not.
class Upload {
 public:
  Upload(Connection& connection, const v1::Options& options, const Client::Advance& advance);
  // Before Finish, this gives the call up.
  ~Upload();

  // Sends the header and the chunks of its streamed operands.
  void Send(const Shipment& shipment, Packed packed);
  absl::StatusOr<Report> Finish();

  // The size of the device copies that it holds.
  int64_t copied_bytes() const { return copied_bytes_; }
  // Once a write has failed the call is over, and Finish says why.
  bool is_open() const { return is_open_; }
  // After Finish: whether the status came from the server, and not from a lost connection.
  bool was_released() const { return was_released_; }

 private:
  void SendChunks(const TensorPair& pair, const v1::Pair& header, int64_t count);
  bool FillChunk(const ByRole<const Tensor*>& streamed, std::string_view name, int64_t first,
                 int64_t count);
  void Write();
  void ReadResponses();
  void CountAnswered();
  grpc::Status End();

  Connection& connection_;
  const Client::Advance& advance_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::CompareStreamRequest, v1::CompareStreamResponse>>
      stream_;
  v1::CompareStreamRequest request_;
  bool is_open_ = true, has_sent_all_ = false, was_released_ = false;
  std::vector<Lease> held_;
  int64_t copied_bytes_ = 0;
  // For each pair sent, the elements that count as under way only once it is answered.
  std::vector<int64_t> unstreamed_;
  int64_t counted_ = 0;
  std::map<int64_t, v1::Error> own_errors_;  // Of pairs whose chunks could not be sent.
  std::atomic<int64_t> answered_ = 0;
  ReportBuilder builder_;  // The reader's, until it has ended.
  std::future<void> reader_;
};

}  // namespace tensorcmp
