#include "client/formats/zip.h"

#include <zip.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "absl/base/thread_annotations.h"
#include "base/spool.h"
#include "client/formats/limits.h"
#include "core/sources/factories.h"

namespace tensorcmp {
namespace {

// Serves a member that tensors read only parts of. The first read goes through all of it to check
// its CRC. A deflated member is then spooled, since each part would inflate it from its start.
class SharedMember final : public Source {
 public:
  struct Inflated {
    std::mutex mutex;  // It is held while a member is appended, which keeps its bytes together.
    Spool spool;
  };

  // `inflated` is null for a stored member.
  SharedMember(const Content& member, std::shared_ptr<Inflated> inflated)
      : size_(member.size()),
        member_(member.Elements(DType::kU8)),
        inflated_(std::move(inflated)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    TENSORCMP_RETURN_IF_ERROR(Prepare());
    return inflated_ ? inflated_->spool.Read(offset_ + first, count) : member_->Read(first, count);
  }
  bool is_mappable() const override { return inflated_ != nullptr || member_->is_mappable(); }

  absl::StatusOr<v1::FileRange> FileRangeFrom(int64_t offset) const override {
    TENSORCMP_ASSIGN_OR_RETURN(v1::FileRange range, member_->FileRangeFrom(0));
    TENSORCMP_RETURN_IF_ERROR(Prepare());
    range.set_offset_bytes(range.offset_bytes() + offset);
    range.clear_size_bytes();
    range.clear_crc32();
    return range;
  }

 private:
  absl::Status Prepare() const {
    std::call_once(is_prepared_, [this] { status_ = ReadThrough(); });
    return status_;
  }

  absl::Status ReadThrough() const {
    constexpr int64_t kPieceBytes = 1 << 20;
    const auto lock =
        inflated_ ? std::unique_lock(inflated_->mutex) : std::unique_lock<std::mutex>();
    for (int64_t first = 0; first < size_; first += kPieceBytes) {
      const int64_t size = std::min(kPieceBytes, size_ - first);
      TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes, member_->Read(first, size));
      if (inflated_) offset_ = inflated_->spool.Append(AsText(bytes, size)) - first;
    }
    return absl::OkStatus();
  }

  const int64_t size_;
  const SharedSource member_;
  const std::shared_ptr<Inflated> inflated_;
  mutable std::once_flag is_prepared_;
  mutable absl::Status status_;
  mutable int64_t offset_ = 0;  // The member starts here in the spool.
};

// libzip reads through this, so that the archive needs no descriptor of its own.
struct ZipInput {
  Content content;
  int64_t at = 0;
  int64_t last_read = 0;
  absl::Status status;
  zip_error_t error{};

  static zip_int64_t Callback(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    ZipInput& input = *static_cast<ZipInput*>(self);
    switch (command) {
      case ZIP_SOURCE_READ:
        return input.Read(static_cast<std::byte*>(data), size);
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t to = zip_source_seek_compute_offset(input.at, input.content.size(), data,
                                                              size, &input.error);
        if (to >= 0) input.at = to;
        return std::min<zip_int64_t>(to, 0);
      }
      case ZIP_SOURCE_TELL:
        return input.at;
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = input.content.size();
        static_cast<zip_stat_t*>(data)->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&input.error, data, size);
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      default:
        return 0;
    }
  }

  zip_int64_t Read(std::byte* out, zip_uint64_t wanted) {
    const auto size = static_cast<int64_t>(std::min<uint64_t>(wanted, content.size() - at));
    const absl::StatusOr<Bytes> bytes = content.Read(at, size);
    if (!bytes.ok()) {
      status = bytes.status();
      zip_error_set(&error, ZIP_ER_READ, 0);
      return -1;
    }
    std::copy_n(bytes->data, size, out);
    last_read = std::exchange(at, at + size);
    return size;
  }
};

using OpenMember = std::unique_ptr<zip_file_t, int (*)(zip_file_t*)>;

class Archive final : public Zip, public std::enable_shared_from_this<Archive> {
 public:
  Archive(std::string path, const Content& content) : path_(std::move(path)), input_{content} {}

  absl::Status ReadDirectory() {
    zip_error_t error{};
    zip_source_t* source = zip_source_function_create(ZipInput::Callback, &input_, &error);
    if (source != nullptr) zip_.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
    if (zip_ == nullptr) {
      zip_source_free(source);
      const absl::Status status = Failure("its zip directory is truncated or damaged", &error);
      zip_error_fini(&error);
      return status;
    }
    const zip_int64_t count = zip_get_num_entries(zip_.get(), 0);
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("members", count, kMaxTensors));
    for (zip_int64_t i = 0; i < count; ++i) {
      const char* name = zip_get_name(zip_.get(), i, ZIP_FL_ENC_RAW);
      if (name == nullptr) return Failure("a member's name is damaged", zip_get_error(zip_.get()));
      names_.emplace_back(name);
    }
    return absl::OkStatus();
  }

  const std::vector<std::string>& names() const override { return names_; }

  absl::StatusOr<Content> Member(size_t index) override {
    std::unique_lock lock(mutex_);
    zip_stat_t info;
    if (zip_stat_index(zip_.get(), index, 0, &info) != 0) return Damaged();
    if (info.encryption_method != ZIP_EM_NONE) return Invalid("it is encrypted");
    if (info.comp_method != ZIP_CM_STORE && info.comp_method != ZIP_CM_DEFLATE) {
      return Invalid("its compression method is ", info.comp_method, "; only deflate is supported");
    }
    const bool is_stored = info.comp_method == ZIP_CM_STORE;
    if (std::cmp_greater(info.comp_size, input_.content.size()) ||
        info.size > info.comp_size * (is_stored ? 1 : kMaxInflation)) {
      return Invalid("it claims ", info.size, " bytes, which its ", info.comp_size,
                     " in an archive of ", input_.content.size(), " cannot hold");
    }
    const auto size = static_cast<int64_t>(info.size);
    if (!is_stored)
      return Content(size, [self = shared_from_this(), index, size] {
        return MakeDecodedSource(self->path_, size,
                                 [=] { return std::make_unique<Inflater>(self, index, size); });
      });
    TENSORCMP_ASSIGN_OR_RETURN(const int64_t offset, size > 0 ? DataOffset(index) : 0);
    if (size > input_.content.size() - offset) return Invalid("it runs past the archive's end");
    Content stored = input_.content.Part(offset, size);
    if (info.crc == 0) return stored;  // PyTorch can be told to omit CRCs.
    return Content(size, [stored, path = path_, crc = info.crc] {
      return MakeCheckedSource(stored.Elements(DType::kU8), DType::kU8, stored.size(), crc, path);
    });
  }

  absl::StatusOr<Content> MemberForParts(size_t index) override {
    TENSORCMP_ASSIGN_OR_RETURN(Content member, Member(index));
    const std::scoped_lock lock(mutex_);
    SharedSource shared = shared_[index].lock();
    if (shared == nullptr) {
      zip_stat_t info;
      if (zip_stat_index(zip_.get(), index, 0, &info) != 0) return Damaged();
      const bool is_stored = info.comp_method == ZIP_CM_STORE;
      if (is_stored && info.crc == 0) return member;
      shared_[index] = shared =
          std::make_shared<SharedMember>(member, is_stored ? nullptr : inflated_);
    }
    return Content(member.size(), [shared] { return shared; });
  }

 private:
  class Inflater final : public Decoder {
   public:
    Inflater(std::shared_ptr<Archive> archive, size_t index, int64_t size)
        : archive_(std::move(archive)), index_(index), left_(size) {}
    ~Inflater() override {
      const std::scoped_lock lock(archive_->mutex_);
      member_.reset();
    }

    absl::Status Next(std::span<std::byte> out) override {
      const std::scoped_lock lock(archive_->mutex_);
      if (member_ == nullptr) member_.reset(zip_fopen_index(archive_->zip_.get(), index_, 0));
      if (member_ == nullptr) return archive_->Damaged();
      left_ -= std::ssize(out);
      // libzip checks the CRC when it meets the end.
      if (char beyond = 0; zip_fread(member_.get(), out.data(), out.size()) == std::ssize(out) &&
                           (left_ > 0 || zip_fread(member_.get(), &beyond, 1) == 0)) {
        return absl::OkStatus();
      }
      return archive_->Failure("its compressed data is damaged", zip_file_get_error(member_.get()));
    }

   private:
    std::shared_ptr<Archive> archive_;
    size_t index_;
    int64_t left_;
    OpenMember member_{nullptr, zip_fclose};
  };

  // libzip does not tell where a member's data is, but it has to go there to read the first byte.
  absl::StatusOr<int64_t> DataOffset(size_t index) {
    const OpenMember member(zip_fopen_index(zip_.get(), index, ZIP_FL_COMPRESSED), zip_fclose);
    char first = 0;
    if (member == nullptr || zip_fread(member.get(), &first, 1) != 1) return Damaged();
    if (input_.at != input_.last_read + 1) return absl::InternalError("libzip has read ahead");
    return input_.last_read;
  }

  absl::Status Damaged() { return Failure("its zip entry is damaged", zip_get_error(zip_.get())); }

  absl::Status Failure(std::string_view what, zip_error_t* error) {
    if (!input_.status.ok()) return std::exchange(input_.status, absl::OkStatus());
    const bool is_known = zip_error_code_zip(error) != ZIP_ER_OK;
    return Invalid(what, ": ", is_known ? zip_error_strerror(error) : "the size is wrong");
  }

  const std::string path_;
  std::vector<std::string> names_;
  const std::shared_ptr<SharedMember::Inflated> inflated_ =
      std::make_shared<SharedMember::Inflated>();
  std::mutex mutex_;
  std::unordered_map<size_t, std::weak_ptr<const Source>> shared_ ABSL_GUARDED_BY(mutex_);
  ZipInput input_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_ ABSL_GUARDED_BY(mutex_){nullptr, zip_discard};
};

}  // namespace

absl::StatusOr<std::shared_ptr<Zip>> Zip::Open(const std::string& path, const Content& content) {
  auto archive = std::make_shared<Archive>(path, content);
  const absl::Status directory = archive->ReadDirectory(), extent = CheckIsOneArchive(content);
  // Where both fail, either may be the cause.
  if (!directory.ok() && !extent.ok())
    return Invalid(directory.message(), "; or ", extent.message());
  TENSORCMP_RETURN_IF_ERROR(directory);
  TENSORCMP_RETURN_IF_ERROR(extent);
  return archive;
}

}  // namespace tensorcmp
