// Zip readers start from a file's end, so they see only one of several archives in it.
#include "client/formats/zip.h"
#include "kernels/element/decode.h"

namespace tensorcmp {
namespace {

// The records have these fixed sizes, according to PKWARE's APPNOTE.TXT.
constexpr int64_t kEndBytes = 22, kLocatorBytes = 20, kEnd64Bytes = 56, kEntryBytes = 46;
constexpr int64_t kLongestComment = 0xFFFF;

template <class Word>
uint64_t FieldAt(std::string_view record, size_t offset) {
  return LoadAs<Word>(reinterpret_cast<const std::byte*>(record.data() + offset), 0);
}

absl::Status NotOneArchiveError() {
  return Invalid(
      "it holds several zip archives, or other bytes beside one, as a .distcp file or repeated "
      "saves to one open file do; save each to a file of its own, or name the checkpoint's folder");
}

struct Directory {
  uint64_t offset, size;
  int64_t end;  // The directory must end here, where the end records begin.
};

absl::StatusOr<Directory> FindDirectory(const Content& content) {
  const int64_t tail_size = std::min(content.size(), kLocatorBytes + kEndBytes + kLongestComment);
  const int64_t tail_start = content.size() - tail_size;
  TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes, content.Read(tail_start, tail_size));
  const std::string_view tail = AsText(bytes, tail_size);
  int64_t at = tail_size - kEndBytes;
  const auto ends_file = [&](std::string_view rest) {
    return rest.starts_with("PK\x05\x06") && kEndBytes + FieldAt<uint16_t>(rest, 20) == rest.size();
  };
  while (at >= 0 && !ends_file(tail.substr(at))) --at;
  if (at < 0) return NotOneArchiveError();
  if (at < kLocatorBytes || !tail.substr(at - kLocatorBytes).starts_with("PK\x06\x07")) {
    return Directory{FieldAt<uint32_t>(tail, at + 16), FieldAt<uint32_t>(tail, at + 12),
                     tail_start + at};
  }
  const int64_t end64 = tail_start + at - kLocatorBytes - kEnd64Bytes;
  if (std::cmp_not_equal(FieldAt<uint64_t>(tail, at - kLocatorBytes + 8), end64))
    return NotOneArchiveError();
  TENSORCMP_ASSIGN_OR_RETURN(const std::string record, content.ReadText(end64, kEnd64Bytes));
  return Directory{FieldAt<uint64_t>(record, 48), FieldAt<uint64_t>(record, 40), end64};
}

}  // namespace

absl::Status CheckIsOneArchive(const Content& content) {
  TENSORCMP_ASSIGN_OR_RETURN(const Directory directory, FindDirectory(content));
  const auto end = static_cast<uint64_t>(directory.end);
  if (directory.size > end || directory.offset != end - directory.size) return NotOneArchiveError();
  if (end == 0) return absl::OkStatus();  // It has no members.
  // An archive that was written after another may count its offsets from the file's start.
  for (auto at = static_cast<int64_t>(directory.offset); at + kEntryBytes <= directory.end;) {
    TENSORCMP_ASSIGN_OR_RETURN(const std::string entry, content.ReadText(at, kEntryBytes));
    if (FieldAt<uint32_t>(entry, 42) == 0) return absl::OkStatus();
    at += kEntryBytes;
    for (const size_t length : {28, 30, 32}) {
      at += static_cast<int64_t>(FieldAt<uint16_t>(entry, length));
    }
  }
  return NotOneArchiveError();
}

}  // namespace tensorcmp
