// Both .npz files and PyTorch files are zip archives, whose members this reads.
#pragma once

#include <vector>

#include "client/formats/content.h"

namespace tensorcmp {

class Zip {
 public:
  static absl::StatusOr<std::shared_ptr<Zip>> Open(const std::string& path, const Content& content);
  virtual ~Zip() = default;

  // Returns the members' names in the archive's order.
  virtual const std::vector<std::string>& names() const = 0;
  // A stored member is read in place. Reading any member to its end checks its CRC.
  virtual absl::StatusOr<Content> Member(size_t index) = 0;
  // Serves views of a member. Reading any part checks the CRC, in one pass for all the parts.
  virtual absl::StatusOr<Content> MemberForParts(size_t index) = 0;
};

// Fails unless one archive takes up all of the content.
absl::Status CheckIsOneArchive(const Content& content);

}  // namespace tensorcmp
