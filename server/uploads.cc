#include "server/uploads.h"

#include "core/wire/known_fields.h"
#include "server/log.h"

namespace tensorcmp {

absl::StatusOr<v1::References> Uploads::FindAbsent(const v1::References& asked) {
  TENSORCMP_RETURN_IF_ERROR(CheckOwnFieldsKnown(asked));
  v1::References absent;
  for (const std::string& sha256 : asked.sha256()) {
    TENSORCMP_RETURN_IF_ERROR(Within("lookup", CheckSha256(sha256)));
    if (!store_.Has(sha256)) absent.add_sha256(sha256);
  }
  return absent;
}

absl::Status Uploads::Take(const v1::Upload& upload) {
  TENSORCMP_RETURN_IF_ERROR(CheckOwnFieldsKnown(upload));
  if (!upload.sha256().empty() || bytes_left_ == 0) {
    TENSORCMP_RETURN_IF_ERROR(Within("an upload's first message", CheckSha256(upload.sha256())));
    if (upload.size_bytes() <= 0) return Invalid("an upload's first message needs size_bytes");
    sha256_ = upload.sha256(), bytes_left_ = upload.size_bytes(), writer_ = nullptr;
    absl::StatusOr<std::unique_ptr<Store::Writer>> writer = store_.Write(sha256_, bytes_left_);
    if (writer.ok()) {
      writer_ = *std::move(writer);
    } else {
      End(writer.status());
    }
  }
  bytes_left_ -= std::ssize(upload.data());
  if (bytes_left_ < 0) return Invalid("the upload for ", sha256_, " has more than its size_bytes");
  if (writer_ == nullptr) return absl::OkStatus();
  if (absl::Status written = writer_->Append(upload.data()); !written.ok()) {
    End(std::move(written));
  } else if (bytes_left_ == 0) {
    absl::StatusOr<Lease> lease = writer_->Finish();
    if (absl::IsInvalidArgument(lease.status())) return lease.status();
    End(std::move(lease));
  }
  return absl::OkStatus();
}

void Uploads::End(absl::StatusOr<Lease> lease) {
  writer_ = nullptr;
  if (!lease.ok()) {
    Log(LogLevel::kWarning, "dropped an upload",
        {{"sha256", sha256_}, {"error", std::string(lease.status().message())}});
  }
  if (outcomes_.size() == kRoleCount) outcomes_.pop_front();
  outcomes_.push_back({sha256_, std::move(lease)});
}

absl::StatusOr<StoredElements> Uploads::Read(const std::string& sha256, DType type) {
  absl::StatusOr<StoredElements> stored = store_.Read(sha256, type);
  const auto outcome = std::ranges::find(outcomes_, sha256, &Outcome::sha256);
  if (stored.ok() || outcome == outcomes_.end() || outcome->lease.ok()) return stored;
  return absl::NotFoundError(absl::StrCat("the server's store could not take the upload: ",
                                          outcome->lease.status().message()));
}

void Uploads::Forget() {
  writer_ = nullptr, bytes_left_ = 0;
  outcomes_.clear();
}

}  // namespace tensorcmp
