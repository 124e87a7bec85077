// Takes one call's messages for the store.
#pragma once

#include <deque>

#include "server/store.h"
#include "tensorcmp/v1/service.pb.h"

namespace tensorcmp {

// An error from any method ends the call. An upload that the store cannot take is only dropped,
// since its pair can still be streamed.
class Uploads {
 public:
  explicit Uploads(Store& store) : store_(store) {}

  absl::StatusOr<v1::References> FindAbsent(const v1::References& asked);
  absl::Status Take(const v1::Upload& upload);
  // Works like Store::Read, but can say why an upload was dropped.
  absl::StatusOr<StoredElements> Read(const std::string& sha256, DType type);
  // Call this once a header has been opened.
  void Forget();

 private:
  struct Outcome {
    std::string sha256;
    absl::StatusOr<Lease> lease;
  };

  void End(absl::StatusOr<Lease> lease);

  Store& store_;
  // These describe the current upload. One that has been dropped has no writer.
  std::string sha256_;
  int64_t bytes_left_ = 0;
  std::unique_ptr<Store::Writer> writer_;
  std::deque<Outcome> outcomes_;  // These are of the latest uploads, one for each operand at most.
};

}  // namespace tensorcmp
