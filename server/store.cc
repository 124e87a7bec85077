#include "server/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "base/text.h"
#include "core/sources/factories.h"
#include "server/log.h"

namespace tensorcmp {
namespace {

namespace fs = std::filesystem;

// A file takes whole blocks of the disk, which also bounds how many a store can have.
int64_t DiskBytes(int64_t size_bytes) {
  constexpr int64_t kBlockBytes = 4096;
  return (size_bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

// Calls `on_fault` when a read fails.
class WatchedSource final : public Source {
 public:
  WatchedSource(std::shared_ptr<const Source> source, std::function<void()> on_fault)
      : source_(std::move(source)), on_fault_(std::move(on_fault)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    absl::StatusOr<Bytes> bytes = source_->Read(first, count);
    if (bytes.ok()) return bytes;
    on_fault_();
    return absl::DataLossError("the store's copy is damaged, and has been removed");
  }

 private:
  std::shared_ptr<const Source> source_;
  std::function<void()> on_fault_;
};

}  // namespace

absl::Status Store::Writer::Append(std::string_view bytes) {
  // Syncing as it goes keeps the last sync short, during which no heartbeat is sent.
  constexpr int64_t kSyncBytes = 128 << 20;
  const int64_t before = std::exchange(size_bytes_, size_bytes_ + std::ssize(bytes));
  TENSORCMP_RETURN_IF_ERROR(store_.Reserve(DiskBytes(size_bytes_) - reserved_bytes_));
  reserved_bytes_ = DiskBytes(size_bytes_);
  hash_.Add(bytes);
  ExtendCrc(crc_, bytes);
  TENSORCMP_RETURN_IF_ERROR(file_.Append(bytes));
  const bool is_due = before / kSyncBytes != size_bytes_ / kSyncBytes;
  return is_due && fdatasync(file_.descriptor().get()) != 0 ? LastError() : absl::OkStatus();
}

absl::StatusOr<Lease> Store::Writer::Finish() {
  if (const std::string found = hash_.Hex(); found != sha256_) {
    return Invalid("the upload for ", sha256_, " has the SHA-256 ", found);
  }
  if (absl::Status closed = file_.Close(); !closed.ok())
    return absl::InternalError(closed.message());
  const std::scoped_lock lock(store_.mutex_);
  // Another call may have uploaded the same reference meanwhile.
  if (const auto known = store_.by_hash_.find(sha256_); known != store_.by_hash_.end()) {
    return *known->second;
  }
  const Entry entry{sha256_, crc_, size_bytes_};
  if (absl::Status moved = file_.CommitAs(store_.PathOf(entry)); !moved.ok()) {
    return absl::InternalError(moved.message());
  }
  store_.used_bytes_ -= std::exchange(reserved_bytes_, 0);
  store_.Insert(entry);
  return store_.entries_.back();
}

absl::StatusOr<std::shared_ptr<Store>> Store::Open(const std::string& folder, int64_t capacity) {
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  if (error) return Invalid(Quoted(folder), ": ", error.message());
  FileDescriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (lock.get() < 0 || access(folder.c_str(), W_OK) != 0)
    return Within(Quoted(folder), LastError());
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return errno == EWOULDBLOCK
               ? Invalid("another server uses ", Quoted(folder), "; give each its own")
               : Within(Quoted(folder), LastError());
  }
  auto store = std::make_shared<Store>(fs::canonical(folder), std::move(lock), capacity);
  TENSORCMP_RETURN_IF_ERROR(store->Load());
  return store;
}

absl::Status Store::Load() {
  std::vector<std::pair<fs::file_time_type, Entry>> found;
  std::error_code error, ignored;
  for (fs::directory_iterator file(folder_, error), end; !error && file != end;
       file.increment(error)) {
    const std::string name = file->path().filename();
    if (name.starts_with(kUnfinishedPrefix)) fs::remove(file->path(), ignored);
    const size_t dash = name.find('-');
    Entry entry{name.substr(0, dash), 0, static_cast<int64_t>(file->file_size(ignored))};
    const bool is_ours = CheckSha256(entry.sha256).ok() && entry.size_bytes >= 0 &&
                         absl::SimpleHexAtoi(name.substr(dash + 1), &entry.crc) &&
                         PathOf(entry) == file->path();
    if (is_ours) found.emplace_back(file->last_write_time(ignored), std::move(entry));
  }
  if (error) return Invalid("cannot list ", Quoted(folder_.native()), ": ", error.message());
  std::ranges::sort(found, {}, [](const auto& each) { return each.first; });
  for (const auto& [time, entry] : found) {
    const std::scoped_lock lock(mutex_);
    // Only damage leaves an empty file, or a second one for a hash.
    if (entry.size_bytes == 0 || by_hash_.contains(entry.sha256)) {
      unlink(PathOf(entry).c_str());
    } else {
      Insert(entry);
    }
  }
  return Reserve(0);
}

v1::StoreInfo Store::Describe() const {
  const std::scoped_lock lock(mutex_);
  v1::StoreInfo info;
  info.set_capacity_bytes(capacity_);
  info.set_used_bytes(used_bytes_);
  info.set_reference_count(std::ssize(entries_));
  return info;
}

bool Store::Has(const std::string& sha256) { return Use(sha256) != nullptr; }

absl::StatusOr<StoredElements> Store::Read(const std::string& sha256, DType type) {
  const std::shared_ptr<const Entry> entry = Use(sha256);
  if (entry == nullptr) {
    return absl::NotFoundError(absl::StrCat("the server's store lacks ", sha256, "; upload it"));
  }
  const std::string path = PathOf(*entry);
  const absl::StatusOr<std::shared_ptr<const File>> file = File::Open(path);
  if (!file.ok() || (*file)->size() != entry->size_bytes) {
    // A lack of descriptors says nothing about the file.
    if (!absl::IsResourceExhausted(file.status())) Discard(entry);
    return absl::DataLossError(
        absl::StrCat("the store's copy of ", sha256, " is damaged or cannot be opened"));
  }
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // That keeps the order of use over a restart.
  const auto checked = MakeCheckedSource(MakeFileSource(*file, 0, type, Reading::kCopied), type,
                                         entry->size_bytes, entry->crc, path);
  return StoredElements{std::make_shared<WatchedSource>(checked, [this, entry] { Discard(entry); }),
                        entry->size_bytes};
}

absl::StatusOr<std::unique_ptr<Store::Writer>> Store::Write(const std::string& sha256,
                                                            int64_t size_bytes) {
  if (size_bytes > capacity_ || DiskBytes(size_bytes) > capacity_) {
    return absl::ResourceExhaustedError("it is larger than --store-size");
  }
  TENSORCMP_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Replacing(folder_ / sha256));
  if (fchmod(file.descriptor().get(), S_IRUSR | S_IWUSR) != 0) return LastError();
  return std::make_unique<Writer>(*this, sha256, std::move(file));
}

std::string Store::PathOf(const Entry& entry) const {
  return folder_ / absl::StrCat(entry.sha256, "-", absl::Hex(entry.crc, absl::kZeroPad8));
}

std::shared_ptr<const Store::Entry> Store::Use(const std::string& sha256) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_hash_.find(sha256);
  if (found == by_hash_.end()) return nullptr;
  entries_.splice(entries_.end(), entries_, found->second);
  return entries_.back();
}

void Store::Discard(const std::shared_ptr<const Entry>& entry) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_hash_.find(entry->sha256);
  if (found == by_hash_.end() || *found->second != entry) return;
  Log(LogLevel::kWarning, "removed a damaged reference", {{"sha256", entry->sha256}});
  Remove(found->second);
}

absl::Status Store::Reserve(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  for (auto entry = entries_.begin(); used_bytes_ + bytes > capacity_;) {
    if (entry == entries_.end()) {
      return absl::ResourceExhaustedError("the store is full of references that are in use");
    }
    entry = entry->use_count() == 1 ? Remove(entry) : std::next(entry);
  }
  used_bytes_ += bytes;
  return absl::OkStatus();
}

void Store::Release(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  used_bytes_ -= bytes;
}

void Store::Insert(const Entry& entry) {
  entries_.push_back(std::make_shared<const Entry>(entry));
  by_hash_.emplace(entries_.back()->sha256, std::prev(entries_.end()));
  used_bytes_ += DiskBytes(entry.size_bytes);
}

Store::Entries::iterator Store::Remove(Entries::iterator entry) {
  unlink(PathOf(**entry).c_str());
  used_bytes_ -= DiskBytes((*entry)->size_bytes);
  by_hash_.erase((*entry)->sha256);
  return entries_.erase(entry);
}

}  // namespace tensorcmp
