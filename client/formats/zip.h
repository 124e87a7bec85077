// The members of a zip archive, which .npz and PyTorch's files are.
#pragma once

#include <vector>

#include "client/formats/content.h"

namespace tensorcmp {

class Zip {
 public:
  static absl::StatusOr<std::shared_ptr<Zip>> Open(const std::string& path, const Content& content);
  virtual ~Zip() = default;

  // In the archive's order.
  virtual const std::vector<std::string>& names() const = 0;
  // A stored member is read in place. Reading any member to its end checks its CRC.
  virtual absl::StatusOr<Content> Member(size_t index) = 0;
  // For views of it. Reading any part checks its CRC, and all the parts together take one pass.
  virtual absl::StatusOr<Content> MemberForParts(size_t index) = 0;
};

// Fails unless one archive takes up all of the content.
absl::Status CheckIsOneArchive(const Content& content);

}  // namespace tensorcmp
