// Keeps references in a folder, by their hashes. It is a cache, and never the only copy.
//
// A file is named SHA256-CRC32. It gets that name only once it is whole, checked and on the disk.
// Every use checks the CRC, which is many times faster than the hash, so a file that the disk has
// damaged gives no verdict either.
#pragma once

#include <list>
#include <mutex>
#include <unordered_map>

#include "absl/base/thread_annotations.h"
#include "base/output_file.h"
#include "base/sha256.h"
#include "core/sources/operand.h"
#include "tensorcmp/v1/server_info.pb.h"

namespace tensorcmp {

// The class is thread-safe. It must outlive its sources, leases and writers.
class Store {
 public:
  // Writes one reference. What it has written is removed unless Finish succeeds.
  class Writer {
   public:
    Writer(Store& store, std::string sha256, OutputFile file)
        : store_(store), sha256_(std::move(sha256)), file_(std::move(file)) {}
    ~Writer() { store_.Release(reserved_bytes_); }

    absl::Status Append(std::string_view bytes);
    // Fails with INVALID_ARGUMENT if the bytes have another hash. The lease prevents eviction.
    absl::StatusOr<Lease> Finish();

   private:
    Store& store_;
    const std::string sha256_;
    OutputFile file_;
    Sha256 hash_;
    uint32_t crc_ = 0;
    int64_t size_bytes_ = 0, reserved_bytes_ = 0;
  };

  // Makes the folder if need be, and takes it for this process alone. It removes what a crash has
  // left unfinished, and never touches a file that is not its own.
  static absl::StatusOr<std::shared_ptr<Store>> Open(const std::string& folder, int64_t capacity);
  Store(std::filesystem::path folder, FileDescriptor lock, int64_t capacity)
      : folder_(std::move(folder)), lock_(std::move(lock)), capacity_(capacity) {}

  int64_t capacity() const { return capacity_; }
  v1::StoreInfo Describe() const;

  // It counts as a use, since one is about to follow.
  bool Has(const std::string& sha256);
  // The reference is not evicted while its source lives.
  absl::StatusOr<StoredElements> Read(const std::string& sha256, DType type);
  absl::StatusOr<std::unique_ptr<Writer>> Write(const std::string& sha256, int64_t size_bytes);

 private:
  struct Entry {
    std::string sha256;
    uint32_t crc;
    int64_t size_bytes;
  };
  // An entry is in use while anything but this list holds it.
  using Entries = std::list<std::shared_ptr<const Entry>>;

  std::string PathOf(const Entry& entry) const;
  absl::Status Load();
  std::shared_ptr<const Entry> Use(const std::string& sha256);
  void Discard(const std::shared_ptr<const Entry>& entry);
  // Evicts what it must, and fails if too much is in use.
  absl::Status Reserve(int64_t bytes);
  void Release(int64_t bytes);
  // The caller of these two holds the mutex.
  void Insert(const Entry& entry);
  Entries::iterator Remove(Entries::iterator entry);

  const std::filesystem::path folder_;
  const FileDescriptor lock_;
  const int64_t capacity_;
  mutable std::mutex mutex_;
  Entries entries_ ABSL_GUARDED_BY(mutex_);  // The least recently used comes first.
  std::unordered_map<std::string_view, Entries::iterator> by_hash_ ABSL_GUARDED_BY(mutex_);
  int64_t used_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensorcmp
