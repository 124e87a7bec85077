// Takes back the buffers that gRPC keeps for reading each connection.
#pragma once

#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <atomic>
#include <mutex>

namespace tensorcmp {

// A client may send this much of a call before the server reads it.
inline constexpr size_t kWindowBytes = 4 << 20;

// A connection that has carried a fast call keeps megabytes ready for its next read. gRPC frees
// them only when their quota is exceeded, and the server's own quota would then also cancel calls.
// So the sockets get a quota that covers nothing else, and it is set to zero for a moment. The
// class is thread-safe.
class ReadBuffers {
 public:
  void AttachTo(grpc::ServerBuilder& builder);

  // Records that a call has ended after receiving this many bytes.
  void RecordCall(size_t received_bytes) { idle_bytes_ += std::min(received_bytes, kWindowBytes); }
  // Releases the buffers once enough may be idle. gRPC passes over a connection that it is reading
  // just then until it needs more buffers, so call this as a call begins, and not as it ends.
  void ReleaseIfManyIdle();
  // Frees the buffers of every connection that is waiting for input. No data is lost.
  void Release();

 private:
  std::atomic<size_t> idle_bytes_ = 0;  // This is an estimate.
  std::mutex mutex_;                    // It serializes the resizing of the quota.
  const std::shared_ptr<grpc::ResourceQuota> quota_ = std::make_shared<grpc::ResourceQuota>();
};

}  // namespace tensorcmp
